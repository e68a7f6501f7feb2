"""`Rules`: the public interface to block updates."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any, SupportsIndex

import numpy as np

from voxelecs import RawVoxels, VoxelWorld, checks
from voxelecs.blocks.definition import BlockLike
from voxelecs.errors import OutOfBounds
from voxelecs.features.block_updates import finding, flow, proposals
from voxelecs.features.block_updates.cells import EVENT_NAMES, FLOW, NEIGHBOUR, PLACED, RANDOM, REMOVED, TICK
from voxelecs.features.block_updates.rulebook import MAX_REACH, Rule, compile_rule, cube_offsets
from voxelecs.features.block_updates.ticker import BlockTicker
from voxelecs.interrupts import uninterrupted
from voxelecs.jit.user_kernels import check_arity, is_compiled
from voxelecs.storage.boxes import chunk_box, chunks_in, overlap

SomeBlocks = BlockLike | Sequence[BlockLike]
Function = Callable[..., object]

_MAX_RATE = 1000


class Rules:
    """A world's block updates, as `world.rules`. Main thread only.

    Rules run in *steps*, `rate` times a second, in the chunks that a viewer or `world.ready` keeps loaded.
    Elsewhere their calls wait, and are saved with the world. Their writes are edits like any other, but
    stay out of the undo history. A block has at most one rule for each event. A type's name means all its
    states, and `"door[open=true]"` those with that value. A rule is one of two things:

    - A function of `(x, y, z)`, called in the tick, which reads and writes the world as it likes. If it
      raises, its writes are rolled back and the error goes to `on_error`.
    - A `@kernel` of `(near, x, y, z, random)`, run on the pool. `near` is an int32 cube of the ids within
      `reach` of the voxel, which is in its middle. Cells outside the world's bounds hold -1, and must not be
      changed. What the kernel changes in `near` is written to the world, unless any of the cube has changed
      meanwhile; then it runs again. `random` is below 2**31, and depends on the seed, the step and the voxel.
      The kernel may return the number of steps after which the voxel gets a scheduled tick.

    Giving a rule compiles what it needs, so do that while the game loads.
    """

    # With slots, a misspelt setting raises instead of doing nothing.
    __slots__ = ("_blocks", "_check", "_stepper", "_ticker", "_world")

    def __init__(self, world: VoxelWorld) -> None:
        self._ticker = world.resource(BlockTicker)
        self._world, self._check, self._blocks = world, self._ticker.check, world.blocks
        self._stepper = self._ticker.stepper

    def on_tick(self, block: SomeBlocks, rule: Function, *, reach: int = 1) -> None:
        """Give a block, or several, a rule for the ticks that `schedule` asks for.

        Args:
            block: An id or a name, or a list of them.
            rule: A function or a kernel: see `Rules`.
            reach: How far a kernel's `near` extends on each side, from 0 to 3 voxels.

        Raises:
            ValueError: If the block already has a rule for this event.
            TypeError: If `rule` takes the wrong arguments, or does not compile.
        """
        self._register(TICK, block, rule, reach)

    def on_random_tick(self, block: SomeBlocks, rule: Function, *, every: float = 60, reach: int = 1) -> None:
        """Call a rule at each voxel of a block once in `every` seconds, on average. See `on_tick`."""
        self._register(RANDOM, block, rule, reach, checks.positive(every, "every"))

    def on_neighbor_changed(self, block: SomeBlocks, rule: Function, *, reach: int = 1) -> None:
        """Call a rule once in the step after any of the six voxels beside a block changes. See `on_tick`."""
        self._register(NEIGHBOUR, block, rule, reach)

    def on_placed(self, block: SomeBlocks, rule: Function, *, reach: int = 1) -> None:
        """Call a rule in the step after an edit puts the block somewhere. See `on_tick`.

        A change of state places no block.
        """
        self._register(PLACED, block, rule, reach)

    def on_removed(self, block: SomeBlocks, rule: Function) -> None:
        """Call `rule(x, y, z, old_block, data)` once, in the step after a voxel loses a type of block.

        `old_block` is the id that was there, and `data` its voxel data, or None. Any edit counts, undo too,
        but not a change of state, a batch that is rolled back, or a fall. An edit in unloaded space counts
        when its chunk loads. Pending calls are saved with the world, and come once the rule is given again.

        Raises:
            ValueError: If the block already has such a rule.
            TypeError: If `rule` takes the wrong arguments, or is a kernel.
            StorageError: If the save cannot be read.
        """
        given = self._without_rule(REMOVED, block)
        if is_compiled(rule):
            raise TypeError("rule must be a Python function: a kernel cannot be given voxel data")
        check_arity(rule, "rule", ("x", "y", "z", "old_block", "data"))
        self._ticker.watch_removals()
        self._add(REMOVED, given, Rule(function=rule, name=_name_of(rule)))

    def falling(self, block: SomeBlocks, *, slide: bool = False, period: int = 1) -> None:
        """Make a block fall towards -z, through what is not solid, once it or a neighbour changes.

        It keeps its state and its voxel data, and displaces the liquid where it lands.

        Args:
            block: A solid block, or a list of them.
            slide: Whether it also slips off edges, and so makes heaps where it would make columns.
            period: The steps that it takes to fall one voxel.

        Raises:
            ValueError: If the block is not solid, fills two voxels, or already falls.
        """
        given = self._without_rule(FLOW, block)
        settings = [flow.FALLS, checks.flag(slide, "slide"), 0]
        period = checks.integer(period, "period", 1, proposals.MAX_STEPS)
        for one in map(self._blocks.definition, self._ids(given)):
            if one.other_part is not None:
                raise ValueError(f"block must fill one voxel to fall, and {one.name!r} is part of two")
            if not one.solid:
                raise ValueError(f"block must be solid to fall, and {one.name!r} is not")
        self._add(FLOW, given, Rule(settings=np.array(settings, np.int64), period=period))

    def spreading(self, block: BlockLike = "water", *, renew: bool = False, period: int = 4) -> None:
        """Make a liquid flow, once it or a neighbour changes.

        The block itself is a source. What flows from it is `name_7` down to `name_1`, which are added to the
        world's blocks if need be. It falls, runs seven voxels over level ground, washes away what is not
        solid, and recedes when its source goes. It flows through the models that can stand in it, but not
        across a side that one covers whole.

        Args:
            block: A liquid.
            renew: Whether flowing liquid between two sources becomes one, so that holes in a sea close.
            period: The steps that it takes to flow one voxel.

        Raises:
            ValueError: If the block, or one of its levels, is not a liquid or already flows.
        """
        self._check()
        blocks, source = self._blocks, self._blocks.id_of(block)
        renew, period = checks.flag(renew, "renew"), checks.integer(period, "period", 1, proposals.MAX_STEPS)
        self._require_liquids([source])
        self._require_liquids(ids := blocks.liquid_levels(source))
        self._add(FLOW, ids, Rule(settings=np.array([flow.SPREADS, renew, source], np.int64), period=period))

    def remove(self, block: SomeBlocks) -> None:
        """Take away all of a block's rules. A liquid's levels go with it."""
        given = self._several(block)
        self._ticker.set_rulebook(self._ticker.rulebook().minus(given))

    @uninterrupted
    def schedule(self, voxel: Iterable[SupportsIndex], steps: int = 1) -> None:
        """Call the `on_tick` rule of the block at a voxel after `steps` steps.

        The tick is dropped if another type of block is there by then. Several ticks for the same voxel and
        step make one call. Like any read, this loads the voxel if it is not in memory.

        Raises:
            ValueError: If no state of the block there has an `on_tick` rule.
            OutOfBounds: If the voxel is outside the world's bounds.
        """
        self._check()
        x, y, z = place = checks.voxel(voxel, "voxel")
        steps, voxels = (
            checks.integer(steps, "steps", 1, proposals.MAX_STEPS),
            self._world.resource(RawVoxels),
        )
        if (
            self._world.bounds is not None
            and overlap((place, (x + 1, y + 1, z + 1)), self._world.bounds) is None
        ):
            raise OutOfBounds(
                voxels.coord_of(place), f"voxel {place} is outside the bounds {self._world.bounds}"
            )
        block = self._world[x, y, z]
        if not self._ticker.rulebook().type_has_rule(TICK, block):
            raise ValueError(f"voxel {place} holds {self._blocks.name(block)!r}, which has no on_tick rule")
        self._stepper.tick_queue.add_one((x, y, z, block, TICK), self._stepper.step + steps)

    @uninterrupted
    def wake(self, lo: Iterable[SupportsIndex], hi: Iterable[SupportsIndex]) -> None:
        """Act as if every voxel of a box had just been placed: to set generated sand or water moving."""
        self._check()
        box, voxels = checks.box(lo, hi), self._world.resource(RawVoxels)
        inside = overlap(box, self._world.bounds or box)
        if inside is not None and self._stepper.rulebook.listening:
            for coord in chunks_in(*inside, voxels.map.shift):
                self._stepper.changes.add_box(
                    *(overlap(inside, chunk_box(coord, voxels.map.shift)) or inside)
                )
                self._ticker.saved.spill()
            self._ticker.saved.is_stale = True

    @property
    def rate(self) -> float:
        """Steps a second: 20 at first. After a slow frame, at most a quarter of a second is made up."""
        return self._ticker.rate

    @rate.setter
    def rate(self, rate: float) -> None:
        self._check()
        self._ticker.rate = checks.positive(rate, "rate", _MAX_RATE)

    @property
    def paused(self) -> bool:
        """While true, no new step begins. Changes are still recorded, and are handled once it is false."""
        return self._ticker.paused

    @paused.setter
    def paused(self, paused: bool) -> None:
        self._check()
        self._ticker.paused = checks.flag(paused, "paused")

    @property
    def steps(self) -> int:
        """How many steps have begun since the world was opened."""
        return self._stepper.step

    @property
    def asleep(self) -> bool:
        """Whether no update is running or pending, apart from random ticks and those in unloaded chunks."""
        return self._ticker.is_idle

    def _several(self, block: SomeBlocks) -> list[BlockLike]:
        """The blocks of an argument, all of which exist."""
        self._check()
        several: Any = block if isinstance(block, list | tuple | set | frozenset | range) else [block]
        if not several:
            raise ValueError("block must name at least one block")
        self._ids(several)
        return list(several)

    def _ids(self, several: Sequence[BlockLike]) -> list[int]:
        return [one for block in several for one in self._blocks.matching(block)]

    def _without_rule(self, event: int, block: SomeBlocks) -> list[BlockLike]:
        """The blocks of an argument, none of which has a rule for an event."""
        given, rulebook = self._several(block), self._ticker.rulebook()
        for one in self._ids(given):
            if rulebook.find(event, one) is not None:
                name = self._blocks.name(one)
                raise ValueError(f"block {name!r} already has a {EVENT_NAMES[event]} rule; remove() it first")
        return given

    def _require_liquids(self, ids: list[int]) -> None:
        for one in map(self._blocks.definition, self._without_rule(FLOW, ids)):
            if one.kind != "liquid" or one.solid:
                raise ValueError(f"block must be a liquid to spread, and {one.name!r} is not")

    def _register(
        self, event: int, block: SomeBlocks, rule: Any, reach: int, every: float = math.inf
    ) -> None:
        given = self._without_rule(event, block)
        reach = checks.integer(reach, "reach", 0, MAX_REACH)
        name = _name_of(rule)
        if is_compiled(rule):
            compiled = compile_rule(rule, reach)
            self._add(
                event, given, Rule(compiled=compiled, offsets=cube_offsets(reach), every=every, name=name)
            )
        else:
            check_arity(rule, "rule", ("x", "y", "z"))
            self._add(event, given, Rule(function=rule, every=every, name=name))

    def _add(self, event: int, given: Sequence[BlockLike], rule: Rule) -> None:
        if event != REMOVED:
            finding.sort_calls.warm_up()
        if event == RANDOM:
            finding.draw_at_random.warm_up()
        elif event not in (TICK, REMOVED):
            finding.find_listeners.warm_up()
        if rule.function is None:
            proposals.accept.warm_up()
            (proposals.propose_flow if rule.compiled is None else proposals.propose_custom).warm_up()
        self._ticker.set_rulebook(self._ticker.rulebook().plus(event, given, rule))


def _name_of(rule: Function) -> str:
    return f"the rule {getattr(rule, '__qualname__', rule)}"
