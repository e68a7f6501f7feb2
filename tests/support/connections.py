"""A slow, obvious statement of how blocks follow their neighbours and keep their other parts."""

import numpy as np

STEPS = {"east": (1, 0, 0), "west": (-1, 0, 0), "north": (0, 1, 0), "south": (0, -1, 0)}
OPPOSITE = {"east": "west", "west": "east", "north": "south", "south": "north"}
LEFT_OF = {"north": "west", "west": "south", "south": "east", "east": "north"}
GROUPS = {"fence": {"fence"}, "gate": {"fence", "wall"}, "wall": {"wall", "pane"}, "pane": {"pane"}}


def _at(ids, voxel, step):
    place = np.add(voxel, step)
    return int(ids[tuple(place)]) if (place >= 0).all() and (place < ids.shape).all() else 0


def _joins(blocks, own, other, side):
    kind, definition, properties = blocks.type_of(other), blocks.definition(other), blocks.properties(other)
    if kind == "gate":
        return bool(GROUPS[own] & GROUPS[kind]) and properties["facing"] not in (side, OPPOSITE[side])
    if kind in GROUPS:
        return bool(GROUPS[own] & GROUPS[kind])
    if kind == "plank_stairs":
        return properties["facing"] == side  # its back is towards us
    if kind in ("door", "bed"):
        return bool(blocks.tables.closed[other] >> list(STEPS).index(OPPOSITE[side]) & 1)
    return definition.solid and definition.kind in ("opaque", "transparent")


def _corner(blocks, ids, voxel):
    own = blocks.properties(ids[voxel])
    back = OPPOSITE[own["facing"]]

    def rise(side):
        other = _at(ids, voxel, STEPS[side])
        properties = blocks.properties(other)
        return (
            OPPOSITE[properties["facing"]]
            if "corner" in properties and properties["half"] == own["half"]
            else None
        )

    hands = {LEFT_OF[back]: "left", OPPOSITE[LEFT_OF[back]]: "right"}
    if (turn := rise(back)) in hands and rise(OPPOSITE[turn]) != back:
        return f"outer_{hands[turn]}"
    if (turn := rise(own["facing"])) in hands and rise(turn) != back:
        return f"inner_{hands[turn]}"
    return "straight"


def connected(blocks, ids):
    """The array with the stock blocks' connections worked out afresh. There is air around it."""
    result = ids.copy()
    for voxel in map(tuple, np.argwhere(ids)):
        block = int(ids[voxel])
        kind = blocks.type_of(block)
        if kind in ("fence", "wall", "pane"):
            sides = {side: _joins(blocks, kind, _at(ids, voxel, step), side) for side, step in STEPS.items()}
            result[voxel] = blocks.state(block, **sides)
        elif kind == "plank_stairs":
            result[voxel] = blocks.state(block, corner=_corner(blocks, ids, voxel))
    return result


def lone_parts(blocks, ids):
    """The voxels that hold one part of a block without the other."""
    found = []
    for voxel in map(tuple, np.argwhere(ids).tolist()):
        if step := blocks.definition(ids[voxel]).other_part:
            own, other = int(ids[voxel]), _at(ids, voxel, step)
            part = blocks.properties(other).get("part")
            if (
                blocks.type_of(other) != blocks.type_of(own)
                or own == other
                or blocks.state(own, part=part) != other
            ):
                found.append(voxel)
    return found
