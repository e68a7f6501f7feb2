"""`Navigator`: a component that walks its entity's `Body` to a voxel."""

from __future__ import annotations

import enum
import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

import voxelecs
from voxelecs import checks
from voxelecs.checks import Voxel

_ROUNDING = 2.0**-10  # feet that rest on a floor may be this far under it


class NavigationStatus(enum.Enum):
    """What a `Navigator` is doing."""

    IDLE = "idle"
    """It has no goal, and leaves its body alone."""
    PLANNING = "planning"
    """It needs a path, or its entity has no `Body`. Meanwhile it may go on along the one that it had."""
    WAITING = "waiting"
    """Its body, its goal or the way between them is in space that has not loaded yet."""
    MOVING = "moving"
    """It is following a path to its goal."""
    ARRIVED = "arrived"
    """It has reached its goal, and leaves its body alone."""
    FAILED = "failed"
    """It has given up, for its `reason`, and leaves its body alone."""


class NavigationFailure(enum.Enum):
    """Why a `Navigator` gave up."""

    NO_PATH = "no path"
    """Its body cannot get to the goal, or the search reached its `limit`."""
    UNLOADED = "unloaded"
    """The goal is in a chunk that is not loaded, and no chunk is loading."""
    STUCK = "stuck"
    """It was held up or pushed back again and again, and got no nearer."""
    GRAVITY = "gravity"
    """Its body is weightless, or does not stand along +z."""
    ERROR = "error"
    """Its settings name an unknown block, or the search raised. The exception went to `world.on_error`."""


ACTIVE = (NavigationStatus.PLANNING, NavigationStatus.WAITING, NavigationStatus.MOVING)


class NavigatorStorage:
    """What is not saved of a navigator.

    Attributes:
        follower: While its entity has a `Body`, what drives that. It hears of changed settings.
        began_active: Whether it was made with a goal, and no world has noticed it yet. It may then have been
            saved under way, and its body with the `walk` that it had set.
    """

    __slots__ = ("began_active", "follower", "reason", "status")

    def __init__(self, status: NavigationStatus) -> None:
        self.status, self.began_active = status, status in ACTIVE
        self.reason: NavigationFailure | None = None
        self.follower: Any = None


def _goal(value: Any, name: str) -> Voxel | None:
    if value is None:
        return None
    x, y, z = checks.point(value, name)
    return checks.voxel((math.floor(x), math.floor(y), math.floor(z + _ROUNDING)), name)


def _names(value: Any, name: str) -> tuple[str, ...]:
    names = tuple(value) if isinstance(value, Iterable) and not isinstance(value, str) else (value,)
    if not all(isinstance(each, str) for each in names):
        raise TypeError(f"{name} must name its blocks, since ids can change between runs; not {value!r}")
    return names


def _costs(value: Any, name: str) -> dict[str, float] | None:
    if value is None:
        return None
    if not isinstance(value, Mapping):
        raise TypeError(f"{name} must map the names of blocks to numbers, not {value!r}")
    return {
        block: math.inf
        if value[block] == math.inf
        else checks.number(value[block], f"{name}[{block!r}]", 1e-3, 1e9)
        for block in _names(list(value), name)
    }


_CHECKS: dict[str, Callable[[Any, str], object]] = {
    "goal": _goal,
    "speed": lambda value, name: checks.number(value, name, 0.01, 32),
    "jump_speed": lambda value, name: checks.number(value, name, 0, 64),
    "drop": lambda value, name: checks.number(value, name, 0, 256),
    "doors": _names,
    "costs": _costs,
    "swim": lambda value, name: None if value is None else checks.flag(value, name),
    "within": lambda value, name: checks.number(value, name, 0, 1024),
    "limit": lambda value, name: checks.integer(value, name, 1, 2**24),
}


@dataclass(eq=False)
class Navigator:
    """Walks its entity's `Body` to a voxel. It finds a path, follows it, and finds another when it must.

    Each argument is also an attribute that may be set at any time. While the navigator is under way, it sets
    the body's `walk` and `velocity`. `world.navigation` has signals for arriving and failing. Each entity
    needs a navigator of its own, and nothing happens until the entity has a `Body` too.

    Args:
        goal: The voxel for the feet, a point in it, or None for no goal. Setting it starts anew, unless the
            navigator is already on its way to that voxel.
        speed: Voxels a second on level ground, at most 32.
        jump_speed: The fastest that it jumps, as for `Body.jump`. With 0 it only walks up steps.
        drop: The farthest that it lets itself fall.
        doors: The names of the blocks that it may open. Their types must have the property `open`.
        costs: By the name of a block: the cost of a voxel's travel on it or in it, in place of 1. `math.inf`
            bars it.
        swim: Whether it swims, or wades along the bottom. By default it swims if its body floats.
        within: It has arrived in any voxel that is this near to the goal.
        limit: How many places a search considers before giving up.
    """

    goal: tuple[float, float, float] | None = None
    _: KW_ONLY
    speed: float = 4.0
    jump_speed: float = 8.5
    drop: float = 3.0
    doors: tuple[str, ...] = ()
    costs: dict[str, float] | None = None
    swim: bool | None = None
    within: float = 0.0
    limit: int = 20_000

    def __post_init__(self) -> None:
        for name in _CHECKS:  # one that is restored from a save has not been through `__setattr__`
            setattr(self, name, getattr(self, name))
        self.storage = NavigatorStorage(
            NavigationStatus.IDLE if self.goal is None else NavigationStatus.PLANNING
        )
        voxelecs.Navigation.warm_up()  # here, and not in the middle of a tick

    def __setattr__(self, name: str, value: Any) -> None:
        check, storage = _CHECKS.get(name), self.__dict__.get("storage")
        if check is None and name != "storage":
            raise AttributeError(f"a Navigator has no setting {name!r}; it has {', '.join(_CHECKS)}")
        value, old = value if check is None else check(value, name), self.__dict__.get(name)
        object.__setattr__(self, name, value)
        if check and storage and (value != old if storage.status in ACTIVE else name == "goal"):
            storage.status = NavigationStatus.IDLE if self.goal is None else NavigationStatus.PLANNING
            storage.reason = None
            if storage.follower is not None:
                storage.follower.note_change(name)

    def __copy__(self) -> Navigator:
        return replace(self)  # the settings alone, so that another entity can have it

    def __deepcopy__(self, memo: object) -> Navigator:
        return self.__copy__()

    @property
    def status(self) -> NavigationStatus:
        """What it is doing."""
        return self.storage.status

    @property
    def reason(self) -> NavigationFailure | None:
        """Why it has failed; None unless it has."""
        return self.storage.reason

    @property
    def path(self) -> list[Voxel]:
        """A new list of the voxels that are left of its path, as `find_path` gives them."""
        return [] if self.storage.follower is None else self.storage.follower.voxels_left()
