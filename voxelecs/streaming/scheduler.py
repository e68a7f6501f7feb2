"""`VoxelSystem`, and the scheduler that runs the systems of one esper context within a tick's budget.

The budget is shared out by one rule. Take the time left in the tick, less 1.25 times what the later systems
that finished their work took in the last tick. Divide that equally between this system and the later ones
that did not finish.
"""

from __future__ import annotations

import contextlib
import inspect
import math
import numbers
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from time import perf_counter
from typing import Any, ClassVar, NamedTuple

import esper

import voxelecs
from voxelecs import checks
from voxelecs.errors import UsageError
from voxelecs.signals import log
from voxelecs.streaming.budget import Budget
from voxelecs.streaming.context import WorldClosed, WorldContext

_LONGEST_DT = 1.0
_HEADROOM = 1.25  # left exactly its last time, a system would be cut short by the overrun of an earlier one
_POLLED_A_TICK = 16  # idle worlds; this bounds their cost, and delays noticing a deleted entity
_schedulers: dict[str, Scheduler] = {}


class VoxelSystem(esper.Processor):
    """A processor that serves every `VoxelWorld` of its esper context, inside the tick's budget.

    Override `run`, and give an instance to `add_system` or `replace_system`.
    """

    stage: ClassVar[int] = 0
    """Its priority, unless `add_system` is given another."""

    defers_worlds: ClassVar[bool] = False
    """Whether, once its time is up, the worlds that it has not reached wait for the next tick."""

    def has_work(self, world: voxelecs.VoxelWorld) -> bool:
        """Whether to call `run` for a world in this tick. By default, always. It must be quick."""
        return True

    def run(self, world: voxelecs.VoxelWorld, budget: Budget) -> None:
        """Do one small step of work for a world, and then more until `budget.spent`."""
        raise NotImplementedError(f"{type(self).__name__} must override run(world, budget)")

    def process(self, *args: Any, **kwargs: Any) -> None:
        """Called by esper, with whatever the game passed to `esper.process`."""
        if esper.get_processor(type(self)) is self:
            Scheduler.current().process_system(self, args, kwargs)
            return
        for scheduler in tuple(_schedulers.values()):  # an earlier processor may have switched context
            if scheduler.slot_of(self) is not None:
                scheduler.process_system(self, args, kwargs)


class ScheduledWorld(NamedTuple):
    world: voxelecs.VoxelWorld
    context: WorldContext
    end_tick: Callable[[], None]


class SystemSlot:
    """A processor that `tick` runs, and what it took last time.

    Attributes:
        role: The class that it is, or that it has replaced.
        automatic: Whether a world added it, so that it goes with the last world.
        seconds: Its time in the last tick.
        unfinished: Whether it then ran out of time.
        first_world: The index of the world to begin with, so that each gets its turn at the front.
    """

    def __init__(self, system: esper.Processor, role: type, priority: int, automatic: bool = False) -> None:
        self.system, self.role, self.automatic = system, role, automatic
        self.priority = checks.integer(priority, f"the stage of {role.__name__}")
        self.name, self.budgeted = type(system).__name__, isinstance(system, VoxelSystem)
        self.takes_dt = self.budgeted or _takes_an_argument(system.process)
        self.seconds, self.unfinished, self.first_world = 0.0, False, 0
        self.collector: Any = None

    @property
    def in_esper(self) -> bool:
        return esper.get_processor(type(self.system)) is self.system


class Scheduler(esper.Processor):
    """The systems and worlds of one esper context. Change them only while that context is current.

    It is a processor only so that it vanishes with the context, which is how a deleted one is noticed.
    """

    def __init__(self) -> None:
        self.name: str = esper.current_world
        self.worlds: tuple[ScheduledWorld, ...] = ()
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

    def add_world(self, entry: ScheduledWorld) -> None:
        self.worlds += (entry,)
        entry.context.budget = self._budget

    def remove_world(self, context: WorldContext) -> None:
        self._follow_esper()
        self.worlds = tuple(entry for entry in self.worlds if entry.context is not context)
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

    def process_system(self, system: VoxelSystem, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        """Run one system for `esper.process`. A system that is not still to run begins a new tick."""
        if self.worlds:
            self.worlds[0].context.check()
        if self._in_system:
            self.refuse_in_tick()
        if self.slot_of(system) not in self._later:
            self._begin(_as_seconds(kwargs.get("dt", args[0] if args else None)))
        if (slot := self.slot_of(system)) is not None and slot in self._later:
            self._run_budgeted(slot)

    def refuse_in_tick(self) -> None:
        if self._ticking or self._in_system:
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
            if not slot.in_esper and was_deleted and slot.budgeted:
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
            for index, (_, context, _) in enumerate(self.worlds):
                if context.had_work or context.watched or (index - budget.ticks) % turns == 0:
                    context.has_work |= sum([poll() for poll in context.pollers]) > 0
        budget.dt, self._began = min(now - self._began, _LONGEST_DT) if dt is None else dt, now
        budget.set_aside.clear()
        budget.ticks += not budget.blocking
        asked = [entry.context.settings.budget_ms for entry in self.worlds]
        limits = [ms for ms in asked if ms is not None]
        unlimited = budget.blocking or len(limits) < len(asked)
        budget.total = self._left = math.inf if unlimited else max(limits, default=0) / 1000
        self._later, self._idle_ms = [slot for slot in self.slots if slot.budgeted], {}
        self._polling = perf_counter() - now
        self._left -= self._polling
        for slot in self._later if "panda3d.core" in sys.modules else ():
            if slot.collector is None:
                from voxelecs.rendering.profiling import collector

                slot.collector = collector(slot.name)

    def _share_of(self, left: float) -> float:
        """The seconds that a system may take: see the top of this file."""
        spare, sharers = left, 1
        for later in self._later:
            sharers += later.unfinished
            spare -= 0.0 if later.unfinished else _HEADROOM * later.seconds
        return spare / sharers

    def _run_budgeted(self, slot: SystemSlot) -> None:
        del self._later[: self._later.index(slot) + 1]
        budget, start = self._budget, perf_counter()
        left = self._left - sum(aside for stage, aside in budget.set_aside.items() if stage < slot.priority)
        share = self._share_of(left)
        budget.deadline, budget.reserved = start + share, 0.0 if share == math.inf else left - share
        budget.cut_short = False
        after = esper.current_world  # a processor before this one may have switched
        if after != self.name:
            esper.switch_world(self.name)
        if slot.collector is not None:
            slot.collector.start()
        self._in_system, worlds = True, self.worlds
        try:
            working = self._run_for_worlds(slot)
        finally:
            self._in_system = False
            if slot.collector is not None:
                slot.collector.stop()
            for _, context, _ in worlds:
                if context.switch_to is not None:
                    after, context.switch_to = context.switch_to, None
            if after != esper.current_world == self.name:
                esper.switch_world(after)
        slot.seconds = perf_counter() - start
        slot.unfinished = budget.cut_short or working >= share > 0
        self._idle_ms[slot.name] = 1000 * (self._polling + slot.seconds - working) / max(len(worlds), 1)
        self._left, self._polling = self._left - slot.seconds, 0.0
        if not self._later:
            self._end()

    def _run_for_worlds(self, slot: SystemSlot) -> float:
        """Returns the seconds spent in `run`."""
        system: Any = slot.system
        budget, total, first = self._budget, 0.0, slot.first_world % max(len(self.worlds), 1)
        slot.first_world = first + 1
        for index, (world, context, _) in enumerate(self.worlds[first:] + self.worlds[:first]):
            if context.thread is None or not system.has_work(world):
                continue
            start = perf_counter()
            if total and system.defers_worlds and start >= budget.deadline:
                slot.first_world = first + index
                break
            budget.history = context.step_history
            with contextlib.suppress(WorldClosed):
                system.run(world, budget)
            if esper.current_world != self.name:  # a game's system has switched
                context.switch_to = esper.current_world
                esper.switch_world(self.name)
            seconds = perf_counter() - start
            context.stats.system_ms[slot.name] = 1000 * seconds
            total += seconds
        return total

    def _run_plain(self, slot: SystemSlot) -> None:
        start = perf_counter()
        slot.system.process(*[self._budget.dt][: slot.takes_dt])
        for _, context, _ in self.worlds:
            stats = context.stats if self._later else context.last_stats
            stats.system_ms[slot.name] = 1000 * (perf_counter() - start)

    def _end(self) -> None:
        over, spent = self._left < 0, Counter[str]()
        for _, context, end_tick in self.worlds:
            if context.has_work or context.had_work or (own := context.stats.system_ms):
                own = {
                    name: ms + self._idle_ms.get(name, 0.0) for name, ms in context.stats.system_ms.items()
                }
                end_tick()
            # An idle world keeps the figures of its last tick, which were all zero too.
            context.last_stats.system_ms = self._idle_ms | own if own else self._idle_ms
            context.last_stats.budget_exceeded = over
        if over and any(context.settings.log_overruns for _, context, _ in self.worlds):
            for _, context, _ in self.worlds:
                spent.update(context.last_stats.system_ms)
            ((name, most),) = spent.most_common(1)
            log.warning(
                "tick took %.2f ms of %.2f; %s took %.2f",
                spent.total(),
                1000 * self._budget.total,
                name,
                most,
            )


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
