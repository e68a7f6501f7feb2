"""What the built-in systems have in common."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import esper

from voxelecs.streaming.budget import Budget
from voxelecs.streaming.pipeline import Pipeline

Turn = Callable[["WorldSystem", tuple[Any, ...], dict[str, Any]], None]


class WorldSystem(esper.Processor):
    """A processor that serves every world of its esper context, under their shared budget."""

    def __init__(self, take_turn: Turn) -> None:
        self._take_turn = take_turn

    def process(self, *args: Any, **kwargs: Any) -> None:
        """Run for each world. It takes whatever the game passes to `esper.process`."""
        self._take_turn(self, args, kwargs)

    def run(self, world: Pipeline, budget: Budget) -> None:
        """Do this system's work for one world: one small step, then more until the budget is spent."""
        raise NotImplementedError
