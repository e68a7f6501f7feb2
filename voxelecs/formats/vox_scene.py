"""Puts a parsed `.vox` file's scene together at one frame."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from voxelecs.checks import COORDINATE_LIMIT, Voxel
from voxelecs.errors import FormatError
from voxelecs.formats import vox_limits as limits
from voxelecs.formats.cells import Cells, last_of_each
from voxelecs.formats.vox_parser import Attributes, Node, VoxFile, VoxModel, is_set

_IDENTITY_CODE = 4
_FIRST_VERSION_WHERE_EARLIER_WINS = 200


class Transform(NamedTuple):
    """Takes a point p to q, where `q[i] = signs[i] * p[axes[i]] + shift[i]`."""

    axes: Voxel = (0, 1, 2)
    signs: Voxel = (1, 1, 1)
    shift: Voxel = (0, 0, 0)

    def after(self, inner: Transform) -> Transform:
        """Return the transform that applies `inner` and then this one."""
        (a, b, c), (p, q, r), (x, y, z) = self
        axes, signs, shift = inner
        return Transform(
            (axes[a], axes[b], axes[c]),
            (p * signs[a], q * signs[b], r * signs[c]),
            (p * shift[a] + x, q * shift[b] + y, r * shift[c] + z),
        )


class Instance(NamedTuple):
    """A model, by number, and where it goes."""

    model: int
    transform: Transform


class _Branch(NamedTuple):
    """A visible node at one frame, with the totals of everything below it."""

    transform: Transform | None
    model: int | None
    children: list[_Branch]
    cells: int
    instances: int
    visits: int
    height: int


_NOTHING = _Branch(None, None, [], 0, 0, 0, 0)


def instances(vox: VoxFile, frame: int) -> list[Instance]:
    """Return what is visible at a frame, in the file's order."""
    if vox.nodes:
        return list(_walk(_Pruner(vox, frame).branch(0, 1)))
    if not vox.models:
        return []
    number = min(frame, len(vox.models) - 1)
    (x, y, z), voxels = vox.models[number]
    _check_limit(len(voxels), limits.MAX_CELLS, "voxels")
    # With no scene graph, the shift undoes the centring and voxels keep their stored coordinates.
    return [Instance(number, Transform(shift=(x // 2, y // 2, z // 2)))]


def frame_count(vox: VoxFile) -> int:
    """Return one more than the last frame that has a key."""
    if not vox.nodes:
        return max(1, len(vox.models))
    return 1 + max((number for node in vox.nodes.values() for number, _ in _timeline(node)), default=0)


def flatten(vox: VoxFile, placed: list[Instance]) -> tuple[Cells, NDArray[np.uint8]]:
    """Return the scene's distinct cells and their colour indices."""
    voxels = {number: checked_voxels(vox.models[number]) for number in {each.model for each in placed}}
    total = sum(len(voxels[each.model]) for each in placed)
    cells, slots = np.empty((total, 3), np.int32), np.empty(total, np.uint8)
    start = 0
    for number, transform in placed[:: -1 if vox.version >= _FIRST_VERSION_WHERE_EARLIER_WINS else 1]:
        stop = start + len(voxels[number])
        _place(voxels[number], vox.models[number].size, transform, cells[start:stop])
        slots[start:stop] = voxels[number][:, 3]
        start = stop
    return last_of_each(cells, slots)


def checked_voxels(model: VoxModel) -> NDArray[Any]:
    """Return a model's voxels less those of colour 0, which is empty."""
    voxels = model.voxels
    if not voxels[:, 3].all():
        voxels = voxels[voxels[:, 3] != 0]
    if len(voxels) and any(int(voxels[:, axis].max()) >= model.size[axis] for axis in range(3)):
        raise FormatError(f"a model of size {model.size} has a voxel outside it")
    return voxels


def integers(attributes: Attributes, key: bytes, default: tuple[int, ...]) -> tuple[int, ...]:
    """Return an attribute that holds as many decimal integers as `default`."""
    text = attributes.get(key)
    if text is None:
        return default
    try:
        values = tuple(map(int, text.rstrip(b"\0").split())) if len(text) <= 128 else ()
    except ValueError:
        values = ()
    if len(values) != len(default):
        raise FormatError(f"{key.decode()} should be {len(default)} integer(s), not {ascii(text[:40])[1:]}")
    return values


def _place(voxels: NDArray[Any], size: Voxel, transform: Transform, out: Cells) -> None:
    """Write `floor(R @ (v + 0.5 - size // 2) + t)` for each voxel v."""
    for row, (axis, sign, shift) in enumerate(zip(*transform, strict=True)):
        half = size[axis] // 2
        first = shift - half if sign > 0 else shift + half - 1
        if max(abs(first), abs(first + sign * (size[axis] - 1))) > COORDINATE_LIMIT:
            raise FormatError("it places a model beyond ±2**30")
        (np.add if sign > 0 else np.subtract)(np.int32(first), voxels[:, axis], out=out[:, row])


def _walk(root: _Branch) -> Iterator[Instance]:
    stack = [(root, Transform())]
    while stack:
        branch, transform = stack.pop()
        if branch.transform is not None:
            transform = transform.after(branch.transform)
        if branch.model is not None:
            yield Instance(branch.model, transform)
        stack.extend((child, transform) for child in reversed(branch.children))


class _Pruner:
    """Finds the visible part of the scene graph, and checks its limits.

    It visits each node once, so a small file that expands to a huge scene is refused before it is expanded.
    """

    def __init__(self, vox: VoxFile, frame: int) -> None:
        self.vox = vox
        self.frame = frame
        self.done: dict[int, _Branch] = {}
        self.path: set[int] = set()

    def branch(self, number: int, depth: int) -> _Branch:
        branch = self.done.get(number)
        _check_limit(depth + (branch.height - 1 if branch else 0), limits.MAX_DEPTH, "levels of nesting")
        if branch is not None:
            return branch
        if number in self.path:
            raise FormatError(f"node {number} of its scene graph contains itself")
        node = self.vox.nodes.get(number)
        if node is None:
            raise FormatError(f"its scene graph lacks node {number}")
        if is_set(node.attributes, b"_hidden") or node.layer in self.vox.hidden_layers:
            branch = _NOTHING
        elif node.tag == b"nSHP":
            branch = self.leaf(node)
        else:
            self.path.add(number)
            children = []
            for child in node.children:  # A comprehension would double the depth of the recursion.
                children.append(self.branch(child, depth + 1))
            self.path.remove(number)
            branch = self.fork(node, [child for child in children if child.instances])
        _check_limit(branch.instances, limits.MAX_INSTANCES, "instances")
        _check_limit(branch.cells, limits.MAX_CELLS, "voxels")
        _check_limit(branch.visits, limits.MAX_NODE_VISITS, "nodes on the paths of its scene graph")
        self.done[number] = branch
        return branch

    def leaf(self, node: Node) -> _Branch:
        if not node.models:
            return _NOTHING
        model = node.models[_keys_around(node, self.frame)[0]]
        if not 0 <= model < len(self.vox.models):
            raise FormatError(f"its scene graph names model {model}, and it has {len(self.vox.models)}")
        return _Branch(None, model, [], len(self.vox.models[model].voxels), 1, 1, 1)

    def fork(self, node: Node, children: list[_Branch]) -> _Branch:
        return _Branch(
            _transform_at(node, self.frame) if node.keys else None,
            None,
            children,
            sum(child.cells for child in children),
            sum(child.instances for child in children),
            1 + sum(child.visits for child in children),
            1 + max((child.height for child in children), default=0),
        )


def _check_limit(amount: int, limit: int, what: str) -> None:
    if amount > limit:
        raise FormatError(f"it has more than {limit:,} {what}")


def _timeline(node: Node) -> list[tuple[int, int]]:
    """Return (frame, place in `node.keys`) in order. A key with no frame uses its index."""
    return sorted((max(0, integers(key, b"_f", (place,))[0]), place) for place, key in enumerate(node.keys))


def _keys_around(node: Node, frame: int) -> tuple[int, int, int, int]:
    """Return the keys before and after a frame, the frames since the first, and the frames between them."""
    timeline = _timeline(node)
    first, last = timeline[0][0], timeline[-1][0]
    if is_set(node.attributes, b"_loop"):
        frame = first + (frame - first) % (last - first + 1)
    for (start, before), (stop, after) in itertools.pairwise(timeline):
        if frame < stop:
            return before, after, max(0, frame - start), max(1, stop - start)
    return timeline[-1][1], timeline[-1][1], 0, 1


def _transform_at(node: Node, frame: int) -> Transform:
    """Sample a transform: it slides from key to key, and keeps the earlier key's rotation."""
    before, after, elapsed, span = _keys_around(node, frame)
    shift = integers(node.keys[before], b"_t", (0, 0, 0))
    if elapsed:
        goal = integers(node.keys[after], b"_t", (0, 0, 0))
        # Rounded towards zero, as ogt_vox does, so that frames agree with other engines'.
        sums = (a * (span - elapsed) + b * elapsed for a, b in zip(shift, goal, strict=True))
        shift = tuple(int(Fraction(total, span)) for total in sums)
    # Bits 0-1 and 2-3 give the column of the first and second rows; bits 4, 5 and 6 negate the three rows.
    (code,) = integers(node.keys[before], b"_r", (_IDENTITY_CODE,))
    first, second = code & 3, code >> 2 & 3
    if not 0 <= code <= 255 or first == second or 3 in (first, second):
        raise FormatError(f"_r is {code}, which is no rotation")
    p, q, r = (-1 if code >> bit & 1 else 1 for bit in (4, 5, 6))
    return Transform((first, second, 3 - first - second), (p, q, r), (shift[0], shift[1], shift[2]))
