"""`Rulebook`: which rule each block has for each event."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numba
import numpy as np
from numba import types
from numpy.typing import NDArray

from voxelecs.blocks.definition import BlockLike
from voxelecs.blocks.registry import Blocks
from voxelecs.blocks.tables import ID_COUNT, WATERLOGGED
from voxelecs.features.block_updates import flow
from voxelecs.features.block_updates.cells import (
    EVENT_NAMES,
    FLOW,
    FLOW_OFFSETS,
    ON_CHANGE,
    PLACED,
    RANDOM,
    REMOVED,
    WET_FLOW,
    Rows,
)
from voxelecs.features.block_updates.finding import NO_RULE
from voxelecs.features.block_updates.liquids import Liquids, read_liquids
from voxelecs.features.block_updates.proposals import RULE_SIGNATURE
from voxelecs.jit.user_kernels import (
    check_arity,
    compile_adapter,
    compiled_return_type,
    describe_kernel,
    kernel,
)

MAX_REACH = 3


@dataclass(frozen=True, eq=False)
class Rule:
    """A Python function, a game's kernel or a built-in rule: one of the first three fields is set.

    Attributes:
        offsets: What a compiled rule reads around its voxel.
        period: A built-in rule runs in the steps that are multiples of this.
        every: For a random rule, the mean seconds between the calls at one voxel.
    """

    function: Callable[..., object] | None = None
    compiled: Any = None
    settings: NDArray[np.int64] | None = None
    offsets: Rows = field(default_factory=lambda: FLOW_OFFSETS)
    period: int = 1
    every: float = float("inf")
    name: str = "a built-in rule"

    @property
    def falls(self) -> bool:
        return self.settings is not None and self.settings.item(flow.KIND) == flow.FALLS

    @property
    def spreads(self) -> int | None:
        """The source of the liquid that it spreads."""
        return None if self.settings is None or self.falls else int(self.settings[flow.LIQUID])


class Binding(NamedTuple):
    """A rule for one event, and the blocks that have it.

    Attributes:
        ids: Those blocks.
        names: Those that were given by a name which can come to mean more ids.
        removed: What `Rules.remove` has taken from it since.
    """

    event: int
    rule: Rule
    ids: frozenset[int]
    names: tuple[str, ...] = ()
    removed: tuple[BlockLike, ...] = ()

    def updated(self, blocks: Blocks) -> Binding:
        ids = (self.ids | _matching(blocks, self.names)) - _matching(blocks, self.removed)
        return self._replace(ids=ids)


def _matching(blocks: Blocks, several: Iterable[BlockLike]) -> set[int]:
    ids: set[int] = set()
    for block in several:
        with contextlib.suppress(ValueError):  # a placeholder has become a state with other properties
            ids.update(blocks.matching(block))
    return ids


class Rulebook:
    """An immutable table of rules by event and block, so a job can read it on any thread.

    Attributes:
        revision: That of the registry when it was made.
        rules: By number, in the order in which they run.
        rule_of: `[event, id]`: a rule's number, or `NO_RULE`.
        types: By id, the first state of its type.
        has_states: By id, whether its type has other states.
        listening: A bit for each event of `ON_CHANGE` for which any block has a rule.
        listeners: By id, whether the block has a rule for any of those events.
        random_tickers: By id, whether the block has a random rule.
        on_removal: By id, whether the block has a rule on removal.
        falls: By id, whether the block falls.
        longest_fall: The longest period of any falling block; 0 if none falls.
        tells_states_apart: Whether it matters if a voxel has got a new block, or only another state.
        liquids: The tables of the built-in rules, if there are any.
    """

    def __init__(
        self, blocks: Blocks, bindings: Sequence[Binding] = (), earlier: Rulebook | None = None
    ) -> None:
        self._blocks, self._bindings, self.revision = blocks, bindings, blocks.revision
        self.rules = rules = tuple(binding.rule for binding in bindings)
        self.types, count = blocks.tables.type, len(blocks)
        self.has_states = np.zeros(ID_COUNT, np.bool_)
        self.has_states[:count] = np.bincount(self.types[:count])[self.types[:count]] > 1
        self.rule_of = np.full((len(EVENT_NAMES), ID_COUNT), NO_RULE, np.int32)
        for number, binding in reversed(
            list(enumerate(bindings))
        ):  # the oldest gets an id that two have gained
            self.rule_of[binding.event, list(binding.ids)] = number
        self.liquids: Liquids | None = None
        if any(rule.settings is not None for rule in rules):
            self._add_liquids(None if earlier is None else earlier.liquids)
        has = self.rule_of != NO_RULE
        self.listening = sum(1 << event for event in ON_CHANGE if has[event].any())
        self.listeners = has[list(ON_CHANGE)].any(0)
        self.random_tickers, self.on_removal = has[RANDOM], has[REMOVED]
        self.has_random_rules = bool(self.random_tickers.any())
        self.has_custom_kernels = any(rule.compiled is not None for rule in rules)
        self.tells_states_apart = bool((has[PLACED] & self.has_states).any())
        self.falls = np.zeros(ID_COUNT, np.bool_)
        self.falls[:count] = np.array([*(rule.falls for rule in rules), False])[self.rule_of[FLOW, :count]]
        self.longest_fall = max((rule.period for rule in rules if rule.falls), default=0)
        self.periods = np.array([*(rule.period for rule in rules), 1], np.int64)  # NO_RULE picks the last
        self._every = np.array([rule.every for rule in rules], np.float64)

    def chances(self, rate: float) -> NDArray[np.float64]:
        """By rule, the chance that a voxel is called at random in one step."""
        return np.minimum(1 / (rate * self._every), 1)

    def find(self, event: int, block: int) -> Rule | None:
        number = self.rule_of.item(event, block)
        return None if number == NO_RULE else self.rules[number]

    def type_has_rule(self, event: int, block: int) -> bool:
        """Whether a block, or another state of its type, has a rule for an event."""
        if self.rule_of.item(event, block) != NO_RULE:
            return True
        return bool(
            self.has_states[block] and (self.rule_of[event, self.types == self.types[block]] >= 0).any()
        )

    def types_with(self, event: int) -> list[int]:
        """Every state of the types in which any has a rule for an event."""
        types_in_use = self.types[: len(self._blocks)]
        return np.flatnonzero(np.isin(types_in_use, self.types[self.rule_of[event] != NO_RULE])).tolist()

    def plus(self, event: int, given: Sequence[BlockLike], rule: Rule) -> Rulebook:
        blocks = self._blocks
        names = [
            one
            for one in given
            if isinstance(one, str)
            and (blocks.catalog.state_type_of(blocks[one]) or blocks.is_placeholder(one))
        ]
        added = Binding(event, rule, frozenset(_matching(blocks, given)), tuple(names))
        return Rulebook(blocks, (*self._bindings, added), self)

    def minus(self, given: Sequence[BlockLike]) -> Rulebook:
        """Without the rules of some blocks. A liquid's levels lose theirs together."""
        ids, kept = _matching(self._blocks, given), []
        for binding in self._bindings:
            if ids.isdisjoint(binding.ids):
                kept.append(binding)
            elif binding.rule.spreads is None and binding.ids - ids:
                kept.append(binding._replace(ids=binding.ids - ids, removed=(*binding.removed, *given)))
        return Rulebook(self._blocks, kept, self)

    def updated(self) -> Rulebook:
        """For the registry as it is now. Main thread only."""
        return Rulebook(self._blocks, [binding.updated(self._blocks) for binding in self._bindings], self)

    def _add_liquids(self, earlier: Liquids | None) -> None:
        numbers = {rule.spreads: number for number, rule in enumerate(self.rules) if rule.spreads is not None}
        self.liquids = read_liquids(self._blocks, numbers, earlier)
        for source, number in numbers.items():
            self.rule_of[
                WET_FLOW, (self.liquids.source == source) & (self.liquids.flags & WATERLOGGED != 0)
            ] = number


def cube_offsets(reach: int) -> Rows:
    return np.array(list(itertools.product(range(-reach, reach + 1), repeat=3)), np.int64)


def compile_rule(function: Any, reach: int) -> Any:
    """Compile a game's kernel, wrapped in a function of `RULE_SIGNATURE`, whose `near` is flat.

    Raises:
        TypeError: If it does not compile, or returns something other than an integer.
    """
    rule, side = kernel(function), 2 * reach + 1
    adapters = vars(rule).setdefault("adapters_by_reach", {})
    if reach in adapters:
        return adapters[reach]
    check_arity(rule, "rule", ("near", "x", "y", "z", "random"))
    returned = compiled_return_type(rule, (types.int32[:, :, ::1], *RULE_SIGNATURE.args[1:]))
    if returned != types.none and not isinstance(getattr(returned, "type", returned), types.Integer):
        raise TypeError(
            f"{describe_kernel(rule)} must return nothing or a whole number of steps, not {returned}"
        )

    def adapted(near: Any, x: int, y: int, z: int, random: int) -> Any:
        steps = rule(near.reshape((side, side, side)), x, y, z, random)
        return _or_zero(steps)

    return adapters.setdefault(reach, compile_adapter(adapted, RULE_SIGNATURE))


@numba.njit(nogil=True)  # type: ignore[untyped-decorator]
def _or_zero(steps: Any) -> Any:
    if steps is None:  # numba drops this branch, or the other, by the argument's type
        return 0
    return steps + 0
