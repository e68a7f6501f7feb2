"""`Rulebook`: which rule each block has for each event."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numba
import numpy as np
from numba import types
from numpy.typing import NDArray

from voxelecs.features.block_updates.cells import (
    EVENT_NAMES,
    FLOW,
    FLOW_OFFSETS,
    NEIGHBOUR,
    PLACED,
    RANDOM,
    Rows,
)
from voxelecs.features.block_updates.finding import NO_RULE, RuleTable
from voxelecs.features.block_updates.proposals import RULE_SIGNATURE
from voxelecs.jit.interrupt_safety import compile_only_for
from voxelecs.jit.user_kernels import compiled_return_type, describe_kernel, kernel


@dataclass(frozen=True, eq=False)
class Rule:
    """A Python function, a game's kernel or a built-in rule: one of the first three fields is set.

    Attributes:
        offsets: What a compiled rule reads around its voxel.
        period: A built-in rule runs in the steps that are multiples of this.
        every: For a random rule, the mean seconds between the calls at one voxel.
    """

    function: Callable[[int, int, int], object] | None = None
    compiled: Any = None
    settings: NDArray[np.int64] | None = None
    offsets: Rows = field(default_factory=lambda: FLOW_OFFSETS)
    period: int = 1
    every: float = float("inf")
    name: str = "a built-in rule"


class Rulebook:
    """An immutable table of rules by event and block, so a job can read it on any thread.

    Attributes:
        rules: By number, in the order in which they run.
        rule_of: `[event, id]`: a rule's number, or `NO_RULE`.
        listening: A bit for each of `NEIGHBOUR`, `PLACED` and `FLOW` for which any block has a rule.
        listeners: By id, whether the block has a rule for any of those three events.
        random_tickers: By id, whether the block has a random rule.
    """

    def __init__(self, rules: tuple[Rule, ...] = (), rule_of: RuleTable | None = None) -> None:
        self.rules = rules
        self.rule_of = np.full((len(EVENT_NAMES), 65536), NO_RULE, np.int32) if rule_of is None else rule_of
        has = self.rule_of != NO_RULE
        self.listening = sum(1 << event for event in (NEIGHBOUR, PLACED, FLOW) if has[event].any())
        self.listeners = has[NEIGHBOUR] | has[PLACED] | has[FLOW]
        self.random_tickers = has[RANDOM]
        self.has_random_rules = bool(self.random_tickers.any())
        self.has_custom_kernels = any(rule.compiled is not None for rule in rules)
        self.periods = np.array([*(rule.period for rule in rules), 1], np.int64)  # NO_RULE picks the last
        self._every = np.array([rule.every for rule in rules], np.float64)

    def chances(self, rate: float) -> NDArray[np.float64]:
        """By rule, the chance that a voxel is called at random in one step."""
        return np.minimum(1 / (rate * self._every), 1)

    def blocks_with(self, event: int) -> list[int]:
        return np.flatnonzero(self.rule_of[event] != NO_RULE).tolist()

    def find(self, event: int, block: int) -> Rule | None:
        number = self.rule_of.item(event, block)
        return None if number == NO_RULE else self.rules[number]

    def plus(self, event: int, blocks: Sequence[int], rule: Rule) -> Rulebook:
        rule_of = self.rule_of.copy()
        rule_of[event, list(blocks)] = len(self.rules)
        return Rulebook((*self.rules, rule), rule_of)

    def minus(self, blocks: Sequence[int]) -> Rulebook:
        rule_of = self.rule_of.copy()
        rule_of[:, list(blocks)] = NO_RULE
        kept = np.unique(rule_of[rule_of != NO_RULE])
        renumbered = np.where(rule_of == NO_RULE, NO_RULE, np.searchsorted(kept, rule_of)).astype(np.int32)
        return Rulebook(tuple(self.rules[number] for number in kept.tolist()), renumbered)


def cube_offsets(reach: int) -> Rows:
    return np.array(list(itertools.product(range(-reach, reach + 1), repeat=3)), np.int64)


def compile_rule(function: Any, reach: int) -> Any:
    """Compile a game's kernel, wrapped in a function of `RULE_SIGNATURE`, whose `near` is flat.

    Raises:
        TypeError: If it does not compile, or returns something other than an integer.
    """
    rule, side = kernel(function), 2 * reach + 1
    returned = compiled_return_type(rule, (types.int32[:, :, ::1], *RULE_SIGNATURE.args[1:]))
    if returned != types.none and not isinstance(getattr(returned, "type", returned), types.Integer):
        raise TypeError(
            f"{describe_kernel(rule)} must return nothing or a whole number of steps, not {returned}"
        )

    def adapted(near: Any, x: int, y: int, z: int, random: int) -> Any:
        steps = rule(near.reshape((side, side, side)), x, y, z, random)
        return _or_zero(steps)

    return compile_only_for(numba.njit(nogil=True)(adapted), RULE_SIGNATURE)


@numba.njit(nogil=True)  # type: ignore[untyped-decorator]
def _or_zero(steps: Any) -> Any:
    if steps is None:  # numba drops this branch, or the other, by the argument's type
        return 0
    return steps + 0
