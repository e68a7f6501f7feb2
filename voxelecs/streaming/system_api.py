"""The functions with which a game ticks, and adds, replaces and removes systems."""

import esper

from voxelecs import checks
from voxelecs.interrupts import uninterrupted
from voxelecs.streaming.scheduler import Scheduler, SystemSlot, VoxelSystem

SystemOrClass = esper.Processor | type[esper.Processor]


def tick(dt: float | None = None) -> None:
    """Run the voxel systems of the current esper context once, with those given to `add_system`.

    `esper.process` runs them too, and `attach` calls this in any frame in which nothing else has.

    Args:
        dt: Seconds since the last tick, for bodies and block updates. By default they are measured.
    """
    seconds = None if dt is None else checks.number(dt, "dt", 0)
    if (scheduler := Scheduler.find()) is not None:
        for context in scheduler.worlds:
            context.check()
        scheduler.tick(seconds)


@uninterrupted
def add_system(processor: esper.Processor, priority: int = 0) -> None:
    """Add a game's processor to esper and to the voxel systems, so that `tick` and `settle` run it too.

    Args:
        processor: A `VoxelSystem`, which runs inside the budget, or a plain processor, which does not. The
            `process` of a plain one gets `dt` from `tick`, if it takes an argument.
        priority: Higher runs first: `Stage.MESH + 1` is just before meshing. With 0, a `VoxelSystem` runs at
            its `stage`.

    Raises:
        ValueError: If esper already has a processor of that class.
    """
    _check_new(processor, "processor")
    priority = checks.integer(priority, "priority")
    if isinstance(processor, VoxelSystem):
        priority = priority or processor.stage
    Scheduler.current().add(SystemSlot(processor, type(processor), priority))


@uninterrupted
def replace_system(old: SystemOrClass, new: esper.Processor) -> None:
    """Put a processor in the place of another, in the current esper context.

    A built-in system can be replaced before any world has added it.

    Args:
        old: The processor or its class. The class of a built-in system also names whatever has replaced it.
        new: It runs at the same priority.

    Raises:
        ValueError: If there is no such system, or esper already has another processor of `new`'s class.
    """
    kind = _class_of(old, "old")
    slot = None if (scheduler := Scheduler.find()) is None else scheduler.slot_for(kind)
    _check_new(new, "new", None if slot is None else slot.system)
    if slot is not None:
        Scheduler.current().replace(slot, SystemSlot(new, slot.role, slot.priority))
    elif issubclass(kind, VoxelSystem) and kind.stage:
        Scheduler.current().add(SystemSlot(new, kind, kind.stage))
    else:
        raise ValueError(f"old: there is no {kind.__name__} to replace; add_system adds a new one")


@uninterrupted
def remove_system(processor: SystemOrClass) -> None:
    """Take a game's system or a built-in one out of the current esper context, given it or its class.

    It stays out, also for worlds made later, until `add_system` is given a new one. It is harmless if there
    is none.
    """
    kind = _class_of(processor, "processor")
    Scheduler.current().remove(kind)


def _class_of(value: object, name: str) -> type:
    kind = value if isinstance(value, type) else type(value)
    if not issubclass(kind, esper.Processor):
        raise TypeError(f"{name} must be an esper.Processor or its class, not {value!r}")
    return kind


def _check_new(processor: object, name: str, replaced: esper.Processor | None = None) -> None:
    if not isinstance(processor, esper.Processor):
        raise TypeError(f"{name} must be an instance of an esper.Processor, not {processor!r}")
    if isinstance(processor, VoxelSystem) and type(processor).run is VoxelSystem.run:
        raise TypeError(f"{name}: {type(processor).__name__} must override run(world, budget)")
    present = esper.get_processor(type(processor))
    if present is not None and present is not replaced:
        raise ValueError(f"{name}: esper already has a {type(processor).__name__}, and allows only one")
