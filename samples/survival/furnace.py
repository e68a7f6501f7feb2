"""A furnace keeps its contents as voxel data, and works by scheduled ticks. Both are saved with its chunk."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from functools import partial
from typing import Any

from voxelecs import Blocks, VoxelWorld
from voxelecs.samples.survival import drops, inventory
from voxelecs.samples.survival.components import Inventory, Stack

Voxel = tuple[int, int, int]

SLOTS = ("input", "fuel", "output")
TICK = 0.25  # seconds
SMELTING_TIME = 4.0


@dataclass
class Furnace:
    input: Stack | None = None
    fuel: Stack | None = None
    output: Stack | None = None
    fire: float = 0.0  # seconds for which it still burns
    progress: float = 0.0  # seconds that the next product has had
    working: bool = False  # whether a tick is scheduled


def add_rules(world: VoxelWorld) -> None:
    world.rules.on_tick("furnace", partial(_work, world))
    world.rules.on_removed("furnace", partial(_spill, world))


def contents(world: VoxelWorld, voxel: Voxel) -> Furnace:
    """A copy of what is in a furnace."""
    return _decoded(world.data.get(voxel))


def put(world: VoxelWorld, voxel: Voxel, bag: Inventory, index: int) -> None:
    """Move a stack from an inventory's slot to the furnace's slot that suits it, if there is one."""
    furnace, stack = contents(world, voxel), bag.slots[index]
    if stack is None:
        return
    if "smelts_to" in world.blocks.facts(stack.item):
        furnace.input, bag.slots[index] = inventory.merged(furnace.input, stack)
    elif "fuel" in world.blocks.facts(stack.item):
        furnace.fuel, bag.slots[index] = inventory.merged(furnace.fuel, stack)
    _store(world, voxel, furnace)


def take(world: VoxelWorld, voxel: Voxel, bag: Inventory, slot: str) -> None:
    """Move what fits of one of `SLOTS` to an inventory."""
    furnace = contents(world, voxel)
    if stack := getattr(furnace, slot):
        setattr(furnace, slot, inventory.add(bag, stack))
        _store(world, voxel, furnace)


def _work(world: VoxelWorld, x: int, y: int, z: int) -> None:
    furnace = contents(world, (x, y, z))
    product = _product(world.blocks, furnace)
    if product and furnace.fuel and furnace.fire <= 0:
        furnace.fire = world.blocks.facts(furnace.fuel.item)["fuel"]
        furnace.fuel = inventory.less(furnace.fuel, 1)
    is_lit = furnace.fire > 0
    furnace.progress = furnace.progress + TICK if product and is_lit else 0.0
    if product and furnace.input and furnace.progress >= SMELTING_TIME:
        furnace.input, furnace.progress = inventory.less(furnace.input, 1), 0.0
        furnace.output = inventory.merged(furnace.output, product)[0]
    furnace.fire, furnace.working = max(furnace.fire - TICK, 0.0), False
    if world.blocks.properties(world[x, y, z])["lit"] != is_lit:
        world.set_state((x, y, z), lit=is_lit)
    _store(world, (x, y, z), furnace, wake=is_lit)


def _product(blocks: Blocks, furnace: Furnace) -> Stack | None:
    """What it would make next, if there is room for that."""
    if furnace.input is None:
        return None
    product = Stack(blocks.facts(furnace.input.item)["smelts_to"], 1)
    return None if inventory.merged(furnace.output, product)[1] else product


def _store(world: VoxelWorld, voxel: Voxel, furnace: Furnace, wake: bool = True) -> None:
    if wake and not furnace.working:
        furnace.working = True
        world.rules.schedule(voxel, round(TICK * world.rules.rate))
    world.data[voxel] = asdict(furnace)


def _decoded(data: Any) -> Furnace:
    """Voxel data is JSON, in which a stack is a list."""
    fields = dict(data or {})
    for name in SLOTS:
        if fields.get(name):
            fields[name] = Stack(*fields[name])
    return Furnace(**fields)


def _spill(world: VoxelWorld, x: int, y: int, z: int, block: int, data: Any) -> None:
    furnace = _decoded(data)
    for stack in filter(None, (furnace.input, furnace.fuel, furnace.output)):
        drops.spill(world, (x, y, z), stack)
