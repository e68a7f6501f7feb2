"""Finds the state that a turn or mirror makes of another.

A type's own poses are used wherever one looks right. Otherwise the state gets an *extra*: see `State`.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator

from voxelecs.blocks.block_type import WATER, BlockType, State, Values
from voxelecs.blocks.looks import make_look, moved_faces
from voxelecs.blocks.orientation import TURN, Value
from voxelecs.blocks.shape_algebra import geometry, volume
from voxelecs.blocks.symmetry import DOWN, IDENTITY, MIRRORS, Symmetry

Pose = tuple[Value, ...]  # the values of the properties that take part in it


def image_of(kind: BlockType, state: State, symmetry: Symmetry) -> State:
    """The state after a turn or mirror that keeps the z axis upright or turns it over."""
    if symmetry == IDENTITY:
        return state
    values, keys = kind.moved_values(state.values, symmetry), kind.orientation.properties
    own = tuple(values[key] for key in keys)
    found = kind.mirrors.get((own, state.extra, symmetry))
    if found is None:
        found = kind.mirrors[own, state.extra, symmetry] = _search(kind, own, state.extra, symmetry)
    return State(kind.name, values | dict(zip(keys, found[0], strict=True)), found[1])


def _search(kind: BlockType, own: Pose, extra: Symmetry, symmetry: Symmetry) -> tuple[Pose, Symmetry]:
    orientation = kind.orientation
    if orientation.name is None:  # it has no front to turn
        symmetry = MIRRORS[2] if symmetry.z == DOWN else IDENTITY
    wanted = symmetry.after(orientation.poses[own]).after(extra)
    poses = [pose for pose, at in orientation.poses.items() if orientation.aim(at) == orientation.aim(wanted)]
    if orientation.name == TURN:  # a plain block's front means nothing, so any turn will do
        poses = [((int(poses[0][0]) + more) % 4,) for more in range(4)]
    for other in orientation.extras:
        exact = [pose for pose in poses if orientation.poses[pose].after(other) == wanted]
        for pose in exact or poses:
            if exact or _looks_alike(kind, (own, extra), symmetry, (pose, other)):
                return pose, other
    raise AssertionError(f"the extras of {orientation.name} lack {wanted}")


def _looks_alike(
    kind: BlockType, first: tuple[Pose, Symmetry], symmetry: Symmetry, second: tuple[Pose, Symmetry]
) -> bool:
    """Whether every state in the first pose, once turned or mirrored, looks like its like in the second."""
    keys = kind.orientation.properties
    others = [key for key in kind.properties if key not in keys and (key != WATER or not kind.liquid)]
    for values in kind.combinations(others):
        before = kind.defaults | values | dict(zip(keys, first[0], strict=True))
        after = kind.moved_values(before, symmetry) | dict(zip(keys, second[0], strict=True))
        pairs = zip(
            _signatures(kind, before, first[1], symmetry), _signatures(kind, after, second[1]), strict=True
        )
        if not any(one == other for one, other in pairs):
            return False
    return True


def _signatures(
    kind: BlockType, values: Values, extra: Symmetry, then: Symmetry = IDENTITY
) -> Iterator[Hashable]:
    """Values of which one must be equal for two states to count as looking alike."""
    pose, name = then.after(kind.pose(values, extra)), kind.orientation.name
    arguments = kind.shaped_arguments(values, extra)
    block, faces = make_look(kind.name, arguments, pose)
    shape = block.shape
    body = (
        shape and geometry(shape),
        block.collision and volume(block.collision),
        kind.other_part(values, pose),
    )
    if name in (None, TURN):
        yield body
        return
    unturned = make_look(kind.name, arguments).faces
    if shape is None or shape.is_carved:
        yield body, moved_faces(unturned, pose, turn_pictures=True)
    else:
        quads = zip(shape.quads.tolist(), shape.faces.tolist(), strict=True)
        yield body, frozenset((frozenset(map(tuple, quad)), faces[face]) for quad, face in quads)
    if name in ("axis", "facing6"):  # these say nothing of how the pictures are rolled about the axis
        yield body, moved_faces(unturned, pose, turn_pictures=False)
