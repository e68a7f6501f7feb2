"""Remembers which of the game's models a world has lit."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

from panda3d.core import NodePath

_TAG = "voxelecs-light"
_numbers = itertools.count()


class LitModels:
    """Each model carries its light in a tag, since a list of them would keep removed models alive."""

    def __init__(self, render: NodePath[Any]) -> None:
        self._render = render
        self._prefix = f"{next(_numbers)}:"
        self._any = False

    def add(self, model: NodePath[Any], light: Sequence[float]) -> None:
        model.set_tag(_TAG, self._prefix + ",".join(str(float(level)) for level in light))
        self._any = True

    def take(self) -> list[tuple[NodePath[Any], list[float]]]:
        """Forgets the models that are in the scene, and returns them, each with its light."""
        found = self._render.find_all_matches(f"**/={_TAG}={self._prefix}*;+s") if self._any else ()
        models = [(model, model.get_tag(_TAG).removeprefix(self._prefix).split(",")) for model in found]
        for model, _ in models:
            model.clear_tag(_TAG)
        return [(model, list(map(float, levels))) for model, levels in models]
