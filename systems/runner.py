"""Registers the systems in an esper context, runs them, and shares out the frame's budget."""

from __future__ import annotations

import inspect
import math
import numbers
import sys
from collections.abc import Callable
from time import perf_counter
from typing import Any

import esper

from voxelecs import checks
from voxelecs.errors import UsageError
from voxelecs.streaming import statistics
from voxelecs.streaming.budget import Budget
from voxelecs.streaming.meshes import MAX_IN_TICK
from voxelecs.streaming.pipeline import Pipeline, WorldClosed
from voxelecs.systems.base import WorldSystem
from voxelecs.systems.mesh import MeshSystem
from voxelecs.systems.order import SYSTEMS

_LONGEST_DT = 1.0
_runners: dict[str, Runner] = {}


class _Seat:
    """A built-in system, and how much of the budget to keep for it."""

    __slots__ = ("collector", "name", "reserve", "share", "spent", "stage", "system")

    def __init__(self, system: WorldSystem, stage: int, share: float) -> None:
        self.system, self.stage, self.share = system, stage, share
        self.name = type(system).__name__
        self.spent = 0.0  # seconds, in the last tick
        self.reserve = 0.0  # seconds of this tick that earlier systems must leave to it
        self.collector: Any = None


class Runner:
    """The voxel systems of one esper context.

    Attributes:
        ticks: How many ticks have begun, apart from those of `settle`.
    """

    def __init__(self, context: str) -> None:
        self.context = context
        self.worlds: tuple[Pipeline, ...] = ()
        self.ticks = 0
        self._seats = {kind: _Seat(kind(self._take_turn), stage, share) for kind, stage, share in SYSTEMS}
        self._first, *_, self._last = self._seats.values()
        self._guests: dict[esper.Processor, bool] = {}  # the game's systems, and whether each takes dt
        self._budget = Budget()
        self._ticking = self._in_turn = False
        self._books_closed = False
        self._began = perf_counter()
        self._seconds = self._left = math.inf
        self._reserved = 0.0

    @staticmethod
    def of(context: str) -> Runner:
        return _runners.get(context) or _runners.setdefault(context, Runner(context))

    def add_world(self, world: Pipeline) -> None:
        self.worlds += (world,)
        self._register()

    def remove_world(self, world: Pipeline) -> None:
        """The last one takes the systems out of esper. Call it in this runner's context."""
        self.worlds = tuple(other for other in self.worlds if other is not world)
        if not self.worlds:
            for seat in self._seats.values():
                _remove_processor(seat.system)
            self._retire_if_unused()

    def add_guest(self, processor: esper.Processor, priority: int) -> None:
        if esper.get_processor(type(processor)) is not None:
            raise ValueError(
                f"processor: esper already has a {type(processor).__name__}, and allows only one"
            )
        _add_processor(processor, priority)
        self._guests[processor] = _takes_an_argument(processor.process)

    def remove_guest(self, kind: type) -> None:
        for guest in [guest for guest in self._guests if type(guest) is kind]:
            del self._guests[guest]
            _remove_processor(guest)
        self._retire_if_unused()

    def tick(self, dt: float | None, blocking: bool = False) -> None:
        """Run the voxel systems, and those that the game added, in this runner's context."""
        self.refuse_in_tick()
        outer = esper.current_world
        if outer != self.context:
            esper.switch_world(self.context)
        self._ticking, self._books_closed, self._budget.blocking = True, False, blocking
        self._set_dt(dt)  # here, since one of the game's systems may come before the first of ours
        try:
            self._register()
            systems: list[esper.Processor] = [seat.system for seat in self._seats.values()]
            if self._guests:
                systems = sorted([*systems, *self._guests], key=lambda system: -system.priority)
            for system in systems:
                if isinstance(system, WorldSystem):
                    self._take_turn(system, (), {})
                else:
                    self._run_guest(system)
        finally:
            self._ticking = self._budget.blocking = False
            if outer != self.context == esper.current_world:
                esper.switch_world(outer)

    def refuse_in_tick(self) -> None:
        if self._ticking or self._in_turn:
            raise UsageError("the tick is already running: a handler or a system cannot tick, settle or wait")

    def _register(self) -> None:
        """Also puts the systems back if the game has deleted the context, or removed one of them."""
        for kind, seat in self._seats.items() if self.worlds else ():
            if esper.get_processor(kind) is not seat.system:
                _add_processor(seat.system, seat.stage)

    def _retire_if_unused(self) -> None:
        if not self.worlds and not self._guests and _runners.get(self.context) is self:
            del _runners[self.context]

    def _run_guest(self, guest: esper.Processor) -> None:
        if guest not in self._guests or esper.current_world != self.context:
            return
        if esper.get_processor(type(guest)) is not guest:  # removed through esper itself
            del self._guests[guest]
            return
        start = perf_counter()
        guest.process(*[self._budget.dt][: self._guests[guest]])
        for world in self.worlds:
            stats = world.last_stats if self._books_closed else world.stats
            stats.system_ms[type(guest).__name__] = 1000 * (perf_counter() - start)

    def _take_turn(self, system: WorldSystem, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        """Run one system for every world, in what the systems after it can spare."""
        if not self.worlds:
            return
        seat, budget, start = self._seats[type(system)], self._budget, perf_counter()
        if seat is self._first:
            self._begin(args, kwargs)
        self._reserved -= seat.reserve
        budget.deadline, budget.reserved = start + self._left - self._reserved, self._reserved
        after = esper.current_world  # a processor before this one may have switched
        if after != self.context:
            esper.switch_world(self.context)
        if seat.collector is not None:
            seat.collector.start()
        self._in_turn, now = True, start
        try:
            for world in self.worlds:
                try:
                    if world.thread is not None:
                        system.run(world, budget)
                except WorldClosed:
                    pass
                after, world.switch_to = world.switch_to or after, None
                before, now = now, perf_counter()
                world.stats.system_ms[seat.name] = 1000 * (now - before)
        finally:
            self._in_turn = False
            if seat.collector is not None:
                seat.collector.stop()
            if after != self.context:
                esper.switch_world(after)
        seat.spent = now - start
        self._left -= seat.spent
        if seat is self._first:
            self._make_room_for_edits()
        elif seat is self._last:
            statistics.close(self.worlds, self._seconds, over=self._left < 0)
            self._books_closed = True

    def _set_dt(self, dt: float | None) -> None:
        now = perf_counter()
        self._budget.dt = min(now - self._began, _LONGEST_DT) if dt is None else dt
        self._began = now

    def _begin(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self.worlds[0].check()
        if self._in_turn:  # a handler has called `esper.process`
            self.refuse_in_tick()
        budget = self._budget
        if not self._ticking:
            self._set_dt(_as_seconds(kwargs.get("dt", args[0] if args else None)))
        self.ticks += not budget.blocking
        self.worlds = self.worlds[1:] + self.worlds[:1]  # each gets its turn at the front of the budget
        most = max(math.inf if w.settings.budget_ms is None else w.settings.budget_ms for w in self.worlds)
        self._seconds = self._left = math.inf if budget.blocking else most / 1000
        self._set_reserves(0.0 if self._seconds == math.inf else self._seconds)
        if self._first.collector is None and "panda3d.core" in sys.modules:
            from voxelecs.rendering.profiling import collector

            for seat in self._seats.values():
                seat.collector = collector(seat.name)

    def _make_room_for_edits(self) -> None:
        """Streaming yields most of a tick in which a small edit can be meshed at once."""
        wanted = sum(
            world.meshes.seconds_in_tick * len(world.meshes.reshaped)
            for world in self.worlds
            if world.settings.may_mesh_in_tick and len(world.meshes.reshaped) <= MAX_IN_TICK
        )
        if wanted and self._seconds != math.inf:
            self._seats[MeshSystem].reserve += wanted
            self._reserved += wanted

    def _set_reserves(self, seconds: float) -> None:
        """Twice what a system took in the last tick, up to its share: an idle one leaves it to the others."""
        self._reserved = 0.0
        for seat in self._seats.values():
            share = seat.share * seconds
            seat.reserve = min(share, 2 * seat.spent + 0.15 * share)
            self._reserved += seat.reserve


def tick(dt: float | None = None) -> None:
    """Run the voxel systems of the current esper context once, with those given to `add_system`.

    `esper.process` runs them too, and `attach` calls this in any frame in which nothing else has.

    Args:
        dt: Seconds since the last tick, for bodies and living blocks. By default they are measured.
    """
    seconds = None if dt is None else checks.number(dt, "dt", 0)
    if (runner := _runners.get(esper.current_world)) is not None:
        for world in runner.worlds:
            world.check()
        runner.tick(seconds)


def add_system(processor: esper.Processor, priority: int = 0) -> None:
    """Add a game's processor to esper and to the voxel systems, so that `tick` and `settle` run it too.

    Args:
        processor: Its `process` gets `dt` from `tick`, if it takes an argument.
        priority: Higher runs first: `Stage.MESH + 1` is just before meshing.

    Raises:
        ValueError: If esper already has a processor of that class.
    """
    if not isinstance(processor, esper.Processor):
        raise TypeError(f"processor must be an instance of an esper.Processor, not {processor!r}")
    Runner.of(esper.current_world).add_guest(processor, checks.integer(priority, "priority"))


def remove_system(processor: esper.Processor | type[esper.Processor]) -> None:
    """Undo `add_system`, given the processor or its class. It is harmless if it was not added."""
    kind = processor if isinstance(processor, type) else type(processor)
    if not issubclass(kind, esper.Processor):
        raise TypeError(f"processor must be an esper.Processor or its class, not {processor!r}")
    Runner.of(esper.current_world).remove_guest(kind)


def _as_seconds(value: object) -> float | None:
    """`esper.process` may be given anything. What does not look like seconds is left to the clock."""
    if isinstance(value, numbers.Real) and not isinstance(value, bool) and 0 <= float(value) < _LONGEST_DT:
        return float(value)
    return None


def _takes_an_argument(method: Callable[..., object]) -> bool:
    try:
        inspect.signature(method).bind(0.0)
    except TypeError:
        return False
    return True


def _add_processor(processor: esper.Processor, priority: int) -> None:
    _spare_running_loop()
    esper.add_processor(processor, priority)


def _remove_processor(processor: esper.Processor) -> None:
    if esper.get_processor(type(processor)) is processor:
        _spare_running_loop()
        esper.remove_processor(type(processor))


def _spare_running_loop() -> None:
    # `esper.process` loops over this very list, so changing it from a processor would skip or repeat one of
    # the game's. esper offers no other way to leave that loop its list.
    if isinstance(getattr(esper, "_processors", None), list):
        esper._processors = list(esper._processors)
