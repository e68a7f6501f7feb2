"""A flood fill that reads the world a small cube at a time, as it gets there.

It is breadth first, so that a fill which passes its limit has stayed near its start.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np
from numba import types
from numpy.typing import NDArray

from voxelecs.checks import Voxel
from voxelecs.jit.decorators import entry
from voxelecs.storage.boxes import Box, around, chunk_box, moved, overlap, shape_of, window
from voxelecs.voxels.edits.pieces import Mask
from voxelecs.voxels.edits.writes import Ids

# A cube has the side of the smallest chunk, so reading one loads one chunk.
# A cell is a number:  | cube | x: 4 bits | y: 4 bits | z: 4 bits |
_SHIFT = 4
_SIDE = 1 << _SHIFT
_CUBE_BITS = 3 * _SHIFT
_WALL, _OPEN, _FILLED = range(3)
_UNKNOWN = -1  # in `links`
_FACES = ((1, 0, 0), (-1, 0, 0), (0, 1, 0), (0, -1, 0), (0, 0, 1), (0, 0, -1))
_QUEUE_ROOM = 4096


class Flood:
    """Finds the voxels of a box that are joined to `start`, face to face, by the block that it holds.

    Args:
        read: Gives the ids of a box.
        box: Where the fill may go. It holds `start`.
        start: A voxel.
        block: The id at `start`.
    """

    def __init__(self, read: Callable[[Voxel, Voxel], Ids], box: Box, start: Voxel, block: int) -> None:
        self._read, self._box, self._start, self._block = read, box, start, block
        self._coords: list[Voxel] = []
        self._numbers: dict[Voxel, int] = {}
        self._cubes = np.zeros((8, _SIDE, _SIDE, _SIDE), np.uint8)
        self._links = np.full((8, len(_FACES)), _UNKNOWN, np.int64)  # the cube beyond each face

    def spread(self, limit: int) -> int:
        """Find the voxels and return their number. It stops once that is over `limit`."""
        x, y, z = self._start
        self._cube_at((x >> _SHIFT, y >> _SHIFT, z >> _SHIFT))
        queue = np.empty(_QUEUE_ROOM, np.int64)
        queue[0] = (x % _SIDE * _SIDE + y % _SIDE) * _SIDE + z % _SIDE
        self._cubes.reshape(-1)[queue[0]] = _FILLED
        head, tail, dropped = 0, 1, 0
        while head < tail and dropped + tail <= limit:
            if tail + len(_FACES) > len(queue):
                queue = np.concatenate([queue[head:tail], np.empty(tail - head + _QUEUE_ROOM, np.int64)])
                head, tail, dropped = 0, tail - head, dropped + head
            most = min(limit - dropped, len(queue) - len(_FACES))
            head, tail, face = _spread(self._cubes.reshape(-1), self._links, queue, head, tail, most)
            if face >= 0:
                cube = queue.item(head) >> _CUBE_BITS
                beyond = self._cube_at(moved(self._coords[cube], _FACES[face]))
                self._links[cube, face], self._links[beyond, face ^ 1] = beyond, cube
        return dropped + tail

    def parts(self, shift: int) -> Iterator[tuple[Voxel, Mask]]:
        """After `spread`: the corner and the mask of the fill's part in each chunk."""
        by_chunk: dict[Voxel, list[int]] = {}
        finer = shift - _SHIFT
        for number, (x, y, z) in enumerate(self._coords):
            by_chunk.setdefault((x >> finer, y >> finer, z >> finer), []).append(number)
        for numbers in by_chunk.values():
            boxes = [chunk_box(self._coords[number], _SHIFT) for number in numbers]
            lo, hi = around(boxes)
            mask = np.zeros(shape_of(lo, hi), np.bool_)
            for number, box in zip(numbers, boxes, strict=True):
                mask[window(*box, lo)] = self._cubes[number] == _FILLED
            yield lo, mask

    def _cube_at(self, coord: Voxel) -> int:
        """A cube's number. It is read the first time."""
        if coord not in self._numbers:
            number = self._numbers[coord] = len(self._coords)
            self._coords.append(coord)
            if number == len(self._cubes):
                self._cubes = np.concatenate([self._cubes, np.zeros_like(self._cubes)])
                self._links = np.concatenate([self._links, np.full_like(self._links, _UNKNOWN)])
            box = chunk_box(coord, _SHIFT)
            if (inside := overlap(box, self._box)) is not None:
                is_open = self._read(*inside) == self._block
                self._cubes[number][window(*inside, box[0])] = is_open  # true is `_OPEN`, and false `_WALL`
        return self._numbers[coord]


_I = types.int64


@entry(types.uint8[::1], types.int64[:, ::1], types.int64[::1], _I, _I, _I, nogil=False)
def _spread(
    cells: NDArray[np.uint8],
    links: NDArray[np.int64],
    queue: NDArray[np.int64],
    head: int,
    tail: int,
    most: int,
) -> tuple[int, int, int]:
    """Fill and queue the open neighbours of the queued cells, until `tail` passes `most`.

    Returns `head`, `tail` and -1; or in place of -1 the face of the head's cube whose link it needs first.
    """
    while head < tail <= most:
        cell = queue[head]
        for face in range(6):
            bits, step = _SHIFT * (2 - (face >> 1)), 1 - 2 * (face & 1)
            along = ((cell >> bits) & (_SIDE - 1)) + step
            if 0 <= along < _SIDE:
                neighbour = cell + (step << bits)
            else:
                cube = links[cell >> _CUBE_BITS, face]
                if cube == _UNKNOWN:
                    return head, tail, face
                within = (cell & ((1 << _CUBE_BITS) - 1)) ^ ((_SIDE - 1) << bits)  # on the opposite face
                neighbour = cube << _CUBE_BITS | within
            if cells[neighbour] == _OPEN:
                cells[neighbour], queue[tail] = _FILLED, neighbour
                tail += 1
        head += 1
    return head, tail, -1
