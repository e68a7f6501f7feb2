"""A small imported building, made in code."""

import numpy as np

from voxelecs.formats.materials import imported_material
from voxelecs.formats.model import assemble_model

STAIRS = "minecraft:oak_stairs[half=top,facing=north,shape=straight,waterlogged=false]"
DOOR = "minecraft:birch_door[facing=east,half={},hinge=left,open=false,powered=false]"
HUT = {
    (0, 0, 0): "minecraft:stone",
    (1, 0, 0): STAIRS,
    (2, 0, 0): DOOR.format("lower"),
    (2, 0, 1): DOOR.format("upper"),
    (0, 1, 0): "minecraft:chest[facing=south,type=single,waterlogged=true]",
    (1, 1, 0): "minecraft:oak_fence[east=true,north=false,north_east=true,south=false,west=false]",
    (2, 1, 0): "minecraft:water[level=2]",
    (0, 0, 1): "gadgets:sprocket[teeth=12]",
    (1, 0, 1): "minecraft:oak_log[axis=x]",
    (1, 1, 1): "default:tree[param2=12]",
}


def building(cells=HUT):
    names = list(dict.fromkeys(cells.values()))
    number_of = {name: number for number, name in enumerate(names, 1)}
    numbers = np.array([number_of[name] for name in cells.values()], np.uint16)
    return assemble_model(np.array(list(cells), np.int32), numbers, lambda n: imported_material(names[n - 1]))


def with_sorted_properties(name):
    kind, _, pairs = name.removesuffix("]").partition("[")
    return (
        f"{kind}[{','.join(sorted(pairs.split(','), key=lambda p: p.partition('=')[0]))}]" if pairs else kind
    )


def named_cells(model):
    return {
        tuple(cell): with_sorted_properties(name)
        for cell, name in zip((model.cells - model.lo).tolist(), model.names, strict=True)
    }
