"""A game's own mesher, run in the same GIL-free batches as the built-in one."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from voxelecs import checks
from voxelecs.jit.user_kernels import check_arity, compile_kernel
from voxelecs.jit.user_kernels import kernel as as_kernel
from voxelecs.meshing.custom_kernel import ARGUMENT_TYPES, DENSITY_ARGUMENT_TYPES, mesh_with
from voxelecs.meshing.vertex import POSITION_UNIT

Point = tuple[float, float, float]

_FARTHEST = 255
PARAMETERS = {False: ("voxels", "kinds", "quads"), True: ("voxels", "density", "kinds", "quads")}


class Mesher:
    """Meshes chunks with a game's own function: pass it as ``mesher=`` to a world or to ``mesh_voxels``.

    The function is ``kernel(voxels, kinds, quads)``, compiled as by ``@voxelecs.kernel``. ``voxels`` is the
    read-only uint16 cube ``[x, y, z]`` of a chunk and one layer of its neighbours, so the chunk's voxel (0,
    0, 0) is ``voxels[1, 1, 1]``. ``kinds[id]`` is 0 for air, then 1 to 5 for opaque, foliage, transparent,
    liquid and model. It hands ``quads`` to `add_quad` and `add_face`, and returns nothing.

    It runs on worker threads, and is run again on a chunk whose quads did not fit, so it must depend on its
    arguments alone. An exception in it fails the batch.

    Args:
        kernel: The function.
        density: Whether it draws smooth blocks too. It is then ``kernel(voxels, density, kinds, quads)``, and
            ``density`` is a read-only float32 cube like ``voxels``, with the values of ``world.density``.
            Otherwise the built-in mesher draws those blocks, and the function's quads for them are dropped.

    Raises:
        TypeError: If ``kernel`` is not such a function, or does not compile. It is compiled here and now.
    """

    _density = False

    def __init__(self, kernel: Callable[..., None], *, density: bool = False) -> None:
        self._density = checks.flag(density, "density")
        check_arity(kernel, "kernel", PARAMETERS[self._density])
        self.kernel = compile_mesher(kernel, self._density)
        mesh_with.warm_up()

    @property
    def density(self) -> bool:
        """Whether the function takes the density, and draws smooth blocks itself."""
        return self._density

    def __repr__(self) -> str:
        return f"<Mesher {self.kernel.__name__}>"


def compile_mesher(function: Callable[..., None], density: bool) -> Callable[..., None]:
    """A `Mesher`'s function as a compiled `@kernel`."""
    compiled = as_kernel(function)
    compile_kernel(compiled, DENSITY_ARGUMENT_TYPES if density else ARGUMENT_TYPES)
    if density:
        from voxelecs.meshing.custom_density import fill_density

        fill_density.warm_up()
    return compiled


@as_kernel
def _add(quads: NDArray[np.int32], block: int, coordinates: tuple[float, ...]) -> None:
    if not 0 < block <= 65535:
        raise ValueError("add_quad: block must be an id from 1 to 65535")
    row = quads[0, 0] + 1
    quads[0, 0] = row  # counts on past the end, which tells the caller how much room to make
    if row < len(quads):
        quads[row, 0] = block
        for column, coordinate in enumerate(coordinates):
            if not 0 <= coordinate <= _FARTHEST:
                raise ValueError("add_quad: each coordinate of a corner must be from 0 to 255")
            quads[row, 1 + column] = int(coordinate * POSITION_UNIT + 0.5)


@as_kernel
def add_quad(quads: NDArray[np.int32], block: int, a: Point, b: Point, c: Point, d: Point) -> None:
    """Adds a quad from inside a `Mesher`'s function.

    Args:
        quads: What the function was given.
        block: The id whose pass, colour and texture it takes; the texture is that of the face it is nearest
            to.
        a: A corner ``(x, y, z)``, in voxels from the chunk's corner, from 0 to 255 and kept to 1/256.
        b: The next, counter-clockwise from outside.
        c: The next.
        d: The last; for a triangle, ``c`` again.

    Raises:
        ValueError: If the block is air or no id, or a corner is out of range.
    """
    first = float(a[0]), float(a[1]), float(a[2]), float(b[0]), float(b[1]), float(b[2])
    second = float(c[0]), float(c[1]), float(c[2]), float(d[0]), float(d[1]), float(d[2])
    _add(quads, int(np.int64(block)), first + second)


@as_kernel
def add_face(quads: NDArray[np.int32], block: int, x: int, y: int, z: int, face: int) -> None:
    """`add_quad` for one face (0 +x, 1 -x, 2 +y, 3 -y, 4 +z, 5 -z) of the chunk's voxel (x, y, z)."""
    if not 0 <= face < 6:
        raise ValueError("add_face: face must be from 0 to 5")
    axis, back = face // 2, face % 2
    u, v = (axis + 1 + back) % 3, (axis + 2 - back) % 3
    out = 1 - back
    a = x + out * (axis == 0), y + out * (axis == 1), z + out * (axis == 2)
    b = a[0] + (u == 0), a[1] + (u == 1), a[2] + (u == 2)
    c = b[0] + (v == 0), b[1] + (v == 1), b[2] + (v == 2)
    d = a[0] + (v == 0), a[1] + (v == 1), a[2] + (v == 2)
    add_quad(quads, block, a, b, c, d)
