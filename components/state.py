"""How far along the pipeline a chunk is."""

from __future__ import annotations

import enum
from dataclasses import dataclass


class Phase(enum.Enum):
    """A chunk's step in the pipeline."""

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
    """Its mesh is up to date, or it needs none."""
    FAILED = enum.auto()
    """A job raised. It is tried again after an edit, or on `world.retry`."""

    __hash__ = object.__hash__  # Enum's own runs Python code, in the tick's hottest dictionaries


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


@dataclass(slots=True)
class ChunkState:
    """A chunk's phase. The voxel systems set it; a game reads it."""

    phase: Phase = Phase.WAITING

    def move_to(self, phase: Phase) -> None:
        """Change phase.

        Raises:
            ValueError: If the pipeline has no such step.
        """
        if phase not in TRANSITIONS[self.phase]:
            raise ValueError(f"phase cannot go from {self.phase.name} to {phase.name}")
        self.phase = phase
