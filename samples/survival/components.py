"""The game's components. They are data, and the other modules act on them.

Items are named by their block's name, since ids may differ from one run to the next.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from voxelecs import BodyHit, Hit

HOTBAR_SLOTS, ALL_SLOTS = 9, 27


class Stack(NamedTuple):
    item: str
    amount: int


@dataclass
class Inventory:
    slots: list[Stack | None] = field(default_factory=lambda: [None] * ALL_SLOTS)  # the hotbar comes first
    chosen: int = 0


@dataclass
class Hunger:
    food: float = 1.0  # 1 is full


@dataclass
class Drop:
    """A stack that lies on the ground."""

    stack: Stack
    age: float = 0.0  # seconds


@dataclass
class Animal:
    kind: str
    health: int = 3
    heading: float = 0.0  # degrees to the left of +y
    rest: float = 0.0  # seconds until it chooses where to go next
    fright: float = 0.0  # seconds for which it still runs from a blow


@dataclass
class Hands:
    """What the player aims at and does. The controls fill it in, and it is not saved."""

    target: Hit | BodyHit | None = None
    direction: tuple[float, float, float] = (0, 1, 0)
    mining: bool = False
    voxel: tuple[int, int, int] | None = None  # the one that is being mined
    progress: float = 0.0  # it breaks at 1


SAVED = (Inventory, Hunger, Drop, Animal)
