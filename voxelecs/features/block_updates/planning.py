"""`StepPlan`: the part of a step that needs only a snapshot, and so can run on any thread."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from voxelecs.features.block_updates.cells import CALL_WIDTH, Rows, View, new_marks
from voxelecs.features.block_updates.displaced import Entries
from voxelecs.features.block_updates.finding import SECTION, WAITING, draw_at_random, sort_calls
from voxelecs.features.block_updates.flow import MAX_WRITES
from voxelecs.features.block_updates.proposals import Ids, propose_custom, propose_flow
from voxelecs.features.block_updates.rulebook import Rule, Rulebook

_VOXELS_A_BATCH = 2**15  # a constant: the batches' borders must not depend on the machine
_DRAWS_A_BATCH = 2**15
_WAITING_A_BATCH = 2**11


def _in_whole_columns(calls: Rows, most: int) -> Iterator[Rows]:
    """Split sorted calls into batches of at most `most`, between columns where possible.

    A batch does not see another's writes, so a falling column that was split would open a gap.
    """
    while len(calls) > most:
        others = np.flatnonzero((calls[:most, :2] != calls[most, :2]).any(1))
        end = int(others[-1]) + 1 if len(others) else most
        yield calls[:end]
        calls = calls[end:]
    yield calls


class Proposals(NamedTuple):
    """For each call of a compiled rule: the ids that it read, the ids after it ran, and its tick's delay."""

    before: Ids
    after: Ids
    delays: NDArray[np.int64]


@dataclass(slots=True)
class CallBatch:
    """Calls of one rule, for the main thread to finish. `rule` is None if their chunks are not loaded.

    Attributes:
        error: The first exception that the rule raised.
        done: How many of the calls have been dealt with.
    """

    rule: Rule | None
    calls: Rows
    proposals: Proposals | None = None
    error: Exception | None = None
    done: int = 0


@dataclass(frozen=True, slots=True)
class StepPlan:
    """All that a step reads, besides the voxels. Nothing in it changes.

    Attributes:
        due: The calls that have come due.
        random_chunks: The chunks that may hold blocks with random rules.
        chances: By rule, the chance of a random call.
        salt: The seed of the step's random numbers.
        displaced: The liquids that sinking blocks have taken the place of.
        blocks: How many kinds of block there are.
    """

    chunk_size: int
    rulebook: Rulebook
    due: list[Rows]
    random_chunks: Rows
    chances: NDArray[np.float64]
    salt: int
    displaced: Entries
    blocks: int

    @property
    def estimated_calls(self) -> int:
        """A rough measure of the step's work. Sixteen random draws count as one call."""
        return sum(map(len, self.due)) + len(self.random_chunks) * self._draws_a_chunk() // 16

    def work(self, view: View) -> Iterator[CallBatch | None]:
        """The step's batches, in order. `view` is a snapshot's. It yields None wherever a tick may pause."""
        found = list(self.due)
        if len(self.random_chunks):
            for drawn in self._draw(view):
                found.append(drawn)
                yield None
        unordered = np.concatenate(found)
        calls, numbers = np.empty_like(unordered), np.empty(len(unordered), np.int64)
        count = sort_calls(view, self.rulebook.rule_of, self.rulebook.types, unordered, calls, numbers)
        if not count:
            return
        borders = np.flatnonzero(numbers[1:count] != numbers[: count - 1]) + 1
        for first, end in itertools.pairwise([0, *borders.tolist(), count]):
            rule = None if numbers[first] == WAITING else self.rulebook.rules[numbers[first]]
            size = _WAITING_A_BATCH if rule is None else _VOXELS_A_BATCH // len(rule.offsets)
            for part in _in_whole_columns(calls[first:end], size):
                yield (
                    CallBatch(rule, part)
                    if rule is None or rule.function
                    else self._propose(view, rule, part)
                )

    def _draws_a_chunk(self) -> int:
        sections = (self.chunk_size // SECTION) ** 3
        return sections * (math.floor(float(self.chances.max(initial=0)) * SECTION**3) + 2)

    def _draw(self, view: View) -> Iterator[Rows]:
        draws, most = self._draws_a_chunk(), float(self.chances.max())
        size = max(_DRAWS_A_BATCH // draws, 1)
        out = np.empty((min(size, len(self.random_chunks)) * draws, CALL_WIDTH), np.int64)
        for start in range(0, len(self.random_chunks), size):
            chunks = self.random_chunks[start : start + size]
            count = draw_at_random(view, self.rulebook.rule_of, self.chances, most, self.salt, chunks, out)
            yield out[:count].copy()

    def _displaced_at(self, rule: Rule, calls: Rows) -> NDArray[np.int64]:
        if not (self.displaced and rule.falls):
            return np.zeros(len(calls), np.int64)
        found = (self.displaced.get((x, y, z)) for x, y, z in calls[:, :3].tolist())
        return np.array([0 if entry is None else entry[0] for entry in found], np.int64)

    def _propose(self, view: View, rule: Rule, calls: Rows) -> CallBatch:
        count, reads = len(calls), len(rule.offsets)
        before, after = np.empty((2, count, reads), np.int32)
        needs_check, delays = np.zeros(count, np.bool_), np.zeros(count, np.int64)
        written = new_marks(count * (reads if rule.settings is None else MAX_WRITES))
        common = view, calls, rule.offsets, self.salt + 3, written, before, after, needs_check
        first_error = None
        if rule.settings is not None:
            assert self.rulebook.liquids is not None
            propose_flow(*common, self.rulebook.liquids, rule.settings, self._displaced_at(rule, calls))
        else:
            cursor = np.zeros(1, np.int64)
            while (start := cursor[0]) < count:
                try:
                    propose_custom(*common, rule.compiled, self.blocks, delays, cursor)
                except Exception as error:
                    if cursor[0] == start:  # raised before any rule was called
                        raise
                    first_error = first_error or error
        proposals = Proposals(before[needs_check], after[needs_check], delays[needs_check])
        return CallBatch(rule, calls[needs_check], proposals, first_error)
