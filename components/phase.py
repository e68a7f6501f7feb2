"""How far along the pipeline a chunk is."""

from __future__ import annotations

import enum


class Phase(int, enum.Enum):
    """A chunk's step in the pipeline. It equals its number in the `phases` column of the chunk table."""

    WAITING = enum.auto()
    """Its voxels are wanted, and no job has them yet."""
    GENERATING = enum.auto()
    """A job is loading or generating its voxels."""
    DIRTY = enum.auto()
    """It needs a mesh, and waits for its turn or its neighbours."""
    MESHING = enum.auto()
    """A job is building its mesh."""
    READY_TO_SWAP = enum.auto()
    """A new mesh is pending, perhaps until those of the other chunks of an edit are."""
    CLEAN = enum.auto()
    """No meshing is due: its mesh is current, not wanted, or culled. It may still wait for its upload."""
    FAILED = enum.auto()
    """A job raised. It is tried again after an edit, or on `world.retry`."""

    __hash__ = int.__hash__  # Enum's own runs Python code

    def __format__(self, spec: str) -> str:
        return format(str(self), spec)  # Python 3.10 would give the number


TRANSITIONS: dict[Phase, frozenset[Phase]] = {
    # A chunk that is already in memory, or known to be uniform, needs no job.
    Phase.WAITING: frozenset({Phase.GENERATING, Phase.DIRTY, Phase.CLEAN, Phase.FAILED}),
    Phase.GENERATING: frozenset({Phase.WAITING, Phase.DIRTY, Phase.CLEAN, Phase.FAILED}),
    # Nor does one that can show no face. A chunk that goes out of view drops its mesh and is CLEAN.
    Phase.DIRTY: frozenset({Phase.MESHING, Phase.READY_TO_SWAP, Phase.CLEAN}),
    Phase.MESHING: frozenset({Phase.DIRTY, Phase.READY_TO_SWAP, Phase.CLEAN, Phase.FAILED}),
    Phase.READY_TO_SWAP: frozenset({Phase.DIRTY, Phase.CLEAN}),
    Phase.CLEAN: frozenset({Phase.DIRTY}),
    Phase.FAILED: frozenset({Phase.WAITING, Phase.DIRTY, Phase.CLEAN}),
}


def check_transition(old: Phase, new: Phase) -> None:
    if not isinstance(new, Phase):
        raise TypeError(f"phase must be a Phase, not {new!r}")
    if new not in TRANSITIONS[old]:
        raise ValueError(f"phase cannot go from {old.name} to {new.name}")
