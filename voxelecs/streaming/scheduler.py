"""`VoxelSystem`, and the scheduler that runs the systems of one esper context within a tick's budget.

The budget is shared out by one rule. Take the time left in the tick, less 1.25 times what the later systems
that finished their work took in the last tick. Divide that equally between this system and the later ones
that did not finish.
"""

from __future__ import annotations

import contextlib
import functools
import inspect
import math
import numbers
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from time import perf_counter
from typing import Any, ClassVar

import esper

import voxelecs
from voxelecs import checks
from voxelecs.errors import UsageError
from voxelecs.interrupts import runs_game_code, uninterrupted
from voxelecs.signals import log, takes_one_argument
from voxelecs.streaming.budget import Budget
from voxelecs.streaming.context import WorldClosed, WorldContext

_LONGEST_DT = 1.0
_HEADROOM = 1.25  # left exactly its last time, a system would be cut short by the overrun of an earlier one
_POLLED_A_TICK = 16  # idle worlds; this bounds their cost, and delays noticing a deleted entity
_UNPROFILED = contextlib.nullcontext()
_schedulers: dict[str, Scheduler] = {}


class VoxelSystem(esper.Processor):
    """A processor that serves every `VoxelWorld` of its esper context, inside the tick's budget.

    Override `run`, and give an instance to `add_system` or `replace_system`.
    """

    stage: ClassVar[int] = 0
    """Its priority, unless `add_system` is given another."""

    defers_worlds: ClassVar[bool] = False
    """Whether, once its time is up, the worlds that it has not reached wait for the next tick."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if inspect.isfunction(run := vars(cls).get("run")) and not cls.__module__.startswith("voxelecs."):
            runs_game_code(run)

    def has_work(self, world: voxelecs.VoxelWorld) -> bool:
        """Whether to call `run` for a world in this tick. By default, always. It must be quick."""
        return True

    def run(self, world: voxelecs.VoxelWorld, budget: Budget) -> None:
        """Do one small step of work for a world, and then more until `budget.spent`."""
        raise NotImplementedError(f"{type(self).__name__} must override run(world, budget)")

    def process(self, *args: Any, **kwargs: Any) -> None:
        """Called by esper, with whatever the game passed to `esper.process`."""
        dt = _as_seconds(kwargs.get("dt", args[0] if args else None))
        if esper.get_processor(type(self)) is self:
            Scheduler.current().process_system(self, dt)
            return
        for scheduler in tuple(_schedulers.values()):  # an earlier processor may have switched context
            if scheduler.slot_of(self) is not None:
                scheduler.process_system(self, dt)


@dataclass(eq=False)
class SystemSlot:
    """A processor that `tick` runs, and what it took last time."""

    system: Any
    role: type  # the class that it is, or that it has replaced
    priority: int
    automatic: bool = False  # whether a world added it, so that it goes with the last world
    seconds: float = 0.0  # its time in the last tick
    unfinished: bool = False  # whether it then ran out of time
    first_world: int = 0  # the index of the world to begin with, so that each gets its turn at the front

    def __post_init__(self) -> None:
        checks.integer(self.priority, f"the stage of {self.role.__name__}")
        self.name, self.budgeted = type(self.system).__name__, isinstance(self.system, VoxelSystem)
        self.takes_dt = self.budgeted or takes_one_argument(self.system.process)

    @property
    def in_esper(self) -> bool:
        return esper.get_processor(type(self.system)) is self.system


class Scheduler(esper.Processor):
    """The systems and worlds of one esper context. Change them only while that context is current.

    It is a processor only so that it vanishes with the context, which is how a deleted one is noticed.
    """

    def __init__(self) -> None:
        self.name: str = esper.current_world
        self.worlds: tuple[WorldContext, ...] = ()
        self.slots: tuple[SystemSlot, ...] = ()  # in the order in which they run
        self._removed: set[type] = set()  # the roles that the game has emptied
        self._budget = Budget()
        self._later: list[SystemSlot] = []  # the budgeted slots still to run in this tick
        self._idle_ms: dict[str, float] = {}  # each world's part of the time spent asking `has_work`
        self._ticking = self._in_system = False
        self._began = perf_counter()
        self._left, self._polling = math.inf, 0.0  # seconds; the polling counts as the first system's

    def process(self, *args: Any, **kwargs: Any) -> None:
        pass

    @staticmethod
    def current() -> Scheduler:
        scheduler = Scheduler.find()
        if scheduler is None:
            scheduler = _schedulers[esper.current_world] = Scheduler()
            _add_processor(scheduler, 0)
        return scheduler

    @staticmethod
    def find() -> Scheduler | None:
        scheduler = _schedulers.get(esper.current_world)
        if scheduler is not None and not scheduler.worlds and esper.get_processor(Scheduler) is not scheduler:
            del _schedulers[scheduler.name]
            return None
        return scheduler

    @staticmethod
    def is_any_ticking() -> bool:
        return any(each.is_ticking for each in tuple(_schedulers.values()))

    @property
    def is_ticking(self) -> bool:
        return self._ticking or self._in_system

    def add_world(self, context: WorldContext) -> None:
        self.worlds += (context,)
        context.budget = self._budget

    def remove_world(self, context: WorldContext) -> None:
        self._follow_esper()
        self.worlds = tuple(other for other in self.worlds if other is not context)
        for slot in self.slots:
            if slot.automatic and not self.worlds:
                self._drop(slot)
        self._retire_if_unused()

    def slot_of(self, system: esper.Processor) -> SystemSlot | None:
        return next((slot for slot in self.slots if slot.system is system), None)

    def slot_for(self, kind: type) -> SystemSlot | None:
        """The slot whose processor is of a class, or has replaced that class."""
        self._follow_esper()
        return next((slot for slot in self.slots if kind in (slot.role, type(slot.system))), None)

    def require(self, kind: type[VoxelSystem]) -> bool:
        """Returns False if the game has removed that system."""
        if not (isinstance(kind, type) and issubclass(kind, VoxelSystem)):
            raise TypeError(f"kind must be a subclass of VoxelSystem, not {kind!r}")
        if self.slot_for(kind) is None:
            if kind in self._removed:
                return False
            self.add(SystemSlot(kind(), kind, kind.stage, automatic=True))
        return True

    def add(self, slot: SystemSlot) -> None:
        if not slot.in_esper:
            _add_processor(slot.system, slot.priority)
        self._removed.discard(slot.role)
        self.slots = tuple(sorted((*self.slots, slot), key=lambda each: -each.priority))

    def remove(self, kind: type) -> None:
        if (slot := self.slot_for(kind)) is not None:
            self._drop(slot)
            kind = slot.role
        if issubclass(kind, VoxelSystem) and kind.stage:  # or the next world would add it again
            self._removed.add(kind)
        self._retire_if_unused()

    def replace(self, old: SystemSlot, new: SystemSlot) -> None:
        self.slots = tuple(new if slot is old else slot for slot in self.slots)
        self._later = [slot for slot in self._later if slot is not old]
        place = _esper_processors().index(old.system)
        _remove_processor(old.system)
        _add_processor(new.system, new.priority)
        processors = _esper_processors()  # esper has put it last among those of its priority
        processors.insert(place, processors.pop(processors.index(new.system)))

    @uninterrupted
    def tick(self, dt: float | None, blocking: bool = False) -> None:
        """Run every slot once, in this scheduler's context."""
        self.refuse_in_tick()
        outer = esper.current_world
        if outer != self.name:
            esper.switch_world(self.name)
        self._ticking, self._budget.blocking = True, blocking
        try:
            self._begin(dt)
            for slot in self.slots:
                if slot in self._later:
                    self._run_budgeted(slot)
                elif not slot.budgeted and esper.current_world == self.name and slot.in_esper:
                    self._run_plain(slot)
        finally:
            self._ticking = self._budget.blocking = False
            self._later = []
            if outer != self.name == esper.current_world:
                esper.switch_world(outer)

    @uninterrupted
    def process_system(self, system: VoxelSystem, dt: float | None) -> None:
        """Run one system for `esper.process`. A system that is not still to run begins a new tick."""
        if self.worlds:
            self.worlds[0].check()
        if self._in_system:
            self.refuse_in_tick()
        if self.slot_of(system) not in self._later:
            self._begin(dt)
        if (slot := self.slot_of(system)) is not None and slot in self._later:
            self._run_budgeted(slot)

    def refuse_in_tick(self) -> None:
        if self.is_ticking:
            raise UsageError("the tick is already running: a handler or a system cannot tick, settle or wait")

    @contextlib.contextmanager
    def refusing_ticks(self) -> Iterator[None]:
        """For handlers that are called outside a tick, and must not move rows either."""
        before, self._in_system = self._in_system, True
        try:
            yield
        finally:
            self._in_system = before

    def _drop(self, slot: SystemSlot) -> None:
        self.slots = tuple(other for other in self.slots if other is not slot)
        self._later = [other for other in self._later if other is not slot]
        _remove_processor(slot.system)

    def _retire_if_unused(self) -> None:
        if not (self.worlds or self.slots or self._removed) and _schedulers.get(self.name) is self:
            del _schedulers[self.name]
            _remove_processor(self)

    def _follow_esper(self) -> None:
        """Drop what the game has removed through esper. If it deleted the context, put the systems back."""
        was_deleted = esper.get_processor(Scheduler) is not self
        if was_deleted:
            _add_processor(self, 0)
        for slot in self.slots:
            if was_deleted and slot.budgeted and not slot.in_esper:
                _add_processor(slot.system, slot.priority)
            elif not slot.in_esper:
                self._drop(slot)
                self._removed.add(slot.role)
        known = {id(slot.system) for slot in self.slots}
        for system in _esper_processors():  # the game may have added one through esper itself
            if id(system) not in known and isinstance(system, VoxelSystem):
                self.add(SystemSlot(system, type(system), system.priority))

    def _begin(self, dt: float | None) -> None:
        budget, now = self._budget, perf_counter()
        if esper.current_world == self.name:
            self._follow_esper()
            turns = 1 if budget.blocking else len(self.worlds) // _POLLED_A_TICK + 1
            for index, context in enumerate(self.worlds):
                if context.had_work or context.watched or (index - budget.ticks) % turns == 0:
                    context.has_work |= any([poll() for poll in context.pollers])  # noqa: C419
        budget.dt, self._began = min(now - self._began, _LONGEST_DT) if dt is None else dt, now
        budget.set_aside, budget.has_streamed = {}, False
        budget.ticks += not budget.blocking
        asked = [context.settings.budget_ms for context in self.worlds]
        limit = max([math.inf if ms is None else ms / 1000 for ms in asked], default=0.0)
        budget.total = self._left = math.inf if budget.blocking else limit
        self._later, self._idle_ms = [slot for slot in self.slots if slot.budgeted], {}
        self._polling = perf_counter() - now

    def _run_budgeted(self, slot: SystemSlot) -> None:
        """Run a system in its share of the time: see the top of this file."""
        del self._later[: self._later.index(slot) + 1]
        budget, start = self._budget, perf_counter() - self._polling
        self._polling = 0.0
        left = self._left - sum([aside for stage, aside in budget.set_aside.items() if stage < slot.priority])
        finishers = [later.seconds for later in self._later if not later.unfinished]
        share = (left - _HEADROOM * sum(finishers)) / (1 + len(self._later) - len(finishers))
        budget.deadline, budget.reserved = start + share, 0.0 if share == math.inf else left - share
        budget.cut_short = False
        after, worlds = esper.current_world, self.worlds  # a processor before this one may have switched
        if after != self.name:
            esper.switch_world(self.name)
        self._in_system = True
        try:
            with _profiled(slot.name) if "panda3d.core" in sys.modules else _UNPROFILED:
                working = self._run_for_worlds(slot)
        finally:
            self._in_system = False
            for context in worlds:
                if context.switch_to is not None:
                    after, context.switch_to = context.switch_to, None
            if after != esper.current_world == self.name:
                esper.switch_world(after)
        slot.seconds = perf_counter() - start
        slot.unfinished = budget.cut_short or working >= share > 0
        self._idle_ms[slot.name] = 1000 * (slot.seconds - working) / max(len(worlds), 1)
        self._left -= slot.seconds
        if not self._later:
            self._end()

    def _run_for_worlds(self, slot: SystemSlot) -> float:
        """Returns the seconds spent in `run`."""
        system, budget, total = slot.system, self._budget, 0.0
        first = slot.first_world % max(len(self.worlds), 1)
        slot.first_world = first + 1
        for index, context in enumerate(self.worlds[first:] + self.worlds[:first]):
            if context.thread is None or not system.has_work(context.world):
                continue
            start = perf_counter()
            if total and system.defers_worlds and start >= budget.deadline:
                slot.first_world = first + index
                break
            budget.history = context.step_history
            with contextlib.suppress(WorldClosed):
                system.run(context.world, budget)
                context.after_game_code()
            seconds = perf_counter() - start
            context.stats.system_ms[slot.name] = 1000 * seconds
            total += seconds
        return total

    @runs_game_code
    def _run_plain(self, slot: SystemSlot) -> None:
        start = perf_counter()
        slot.system.process(*[self._budget.dt][: slot.takes_dt])
        slot.seconds = perf_counter() - start
        for context in self.worlds:
            (context.stats if self._later else context.last_stats).system_ms[slot.name] = 1000 * slot.seconds

    def _end(self) -> None:
        idle, total = self._idle_ms, self._budget.total
        for context in self.worlds:
            own = context.stats.system_ms
            if own or context.has_work or context.had_work:  # or else the last figures, all zero, still hold
                context.end_tick()
            stats = context.last_stats
            stats.system_ms = idle | {key: ms + idle.get(key, 0) for key, ms in own.items()} if own else idle
            stats.budget_exceeded = self._left < 0
        if self._left < 0 and any(context.settings.log_overruns for context in self.worlds):
            slowest = max(self.slots, key=lambda slot: slot.seconds)
            seconds = sum(slot.seconds for slot in self.slots)
            figures = 1000 * seconds, 1000 * total, slowest.name, 1000 * slowest.seconds
            log.warning("tick took %.2f ms of %.2f; %s took %.2f", *figures)


@functools.cache
def _profiled(name: str) -> contextlib.AbstractContextManager[None]:
    from voxelecs.rendering.profiling import Profiled

    return Profiled(name)


def _as_seconds(value: object) -> float | None:
    """`esper.process` may be given anything. What does not look like seconds is left to the clock."""
    if isinstance(value, numbers.Real) and not isinstance(value, bool) and 0 <= float(value) < _LONGEST_DT:
        return float(value)
    return None


def _add_processor(processor: esper.Processor, priority: int) -> None:
    _esper_processors()
    esper.add_processor(processor, priority)


def _remove_processor(processor: esper.Processor) -> None:
    if esper.get_processor(type(processor)) is processor:
        _esper_processors()
        esper.remove_processor(type(processor))


def _esper_processors() -> list[esper.Processor]:
    """Gives esper a copy of its list. `esper.process` loops over it, so a change would skip or repeat one."""
    processors = esper._processors = list(esper._processors)  # noqa: SLF001
    return processors
