"""`voxelize`: a mesh in, a `Model` out."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from voxelecs import checks
from voxelecs.features.voxelizing import limits
from voxelecs.features.voxelizing.bit_grids import Grid, count_of, new_grid, ranks_of, strides_of
from voxelecs.features.voxelizing.borders import find_nudges, nudge_inwards
from voxelecs.features.voxelizing.cells import list_cells, nearest_colors
from voxelecs.features.voxelizing.coloring import SUMS, finish_colors, samples_for, sum_colors
from voxelecs.features.voxelizing.density import magnitudes_of, measure_distances, new_distances, with_sheets
from voxelecs.features.voxelizing.fitting import Fitted, fit
from voxelecs.features.voxelizing.inside import find_inside, find_pierced
from voxelecs.features.voxelizing.limits import check_limit
from voxelecs.features.voxelizing.paint import Paint, only_color, paint_of
from voxelecs.features.voxelizing.palette import reduced
from voxelecs.features.voxelizing.parts import UP_TURNS, joined
from voxelecs.features.voxelizing.reading import blaming, read_parts
from voxelecs.features.voxelizing.shell import mark_shell
from voxelecs.formats.files import Progress, checked_progress
from voxelecs.formats.materials import Material, smooth_color_material
from voxelecs.formats.model import Model, ModelPalette, assemble_model

if TYPE_CHECKING:
    from voxelecs.features.voxelizing.reading import MeshLike

_BATCHES = 16  # calls of a long kernel; between them, progress is reported and Ctrl-C is noticed


def voxelize(
    mesh: MeshLike,
    size: int,
    *,
    solid: bool = False,
    smooth: bool = False,
    up: str | None = None,
    colors: int = 255,
    progress: Progress | None = None,
) -> Model:
    """Turn a triangle mesh into a model, in the colours of its textures, vertices and materials.

    The model's box starts at (0, 0, 0), and z is up. It needs no world and no window, and leaves the mesh as
    it is. Any thread may call it, and its kernels release the GIL.

    Args:
        mesh: The path of a `.glb`, `.gltf`, `.obj`, `.stl`, `.ply`, `.bam` or `.egg` file; a NodePath; a mesh
            or scene of trimesh; or a pair of arrays, (V, 3) vertices and (T, 3) indices of them.
        size: The model's longest side, in voxels, from 1 to 2,048.
        solid: Fill it, even if the mesh has holes. Otherwise it is the voxels that the surface is in.
        smooth: Make it solid smooth ground, with the density that follows the surface.
        up: The mesh's axis that becomes z: `"x"`, `"y"`, `"z"`, `"-x"`, `"-y"` or `"-z"`. By default it is
            y for glTF and OBJ, Panda3D's own for a NodePath and its files, and otherwise z.
        colors: The most distinct colours, up to 4,096. Each becomes a block when the model is pasted.
        progress: A function that is told the fraction done.

    Raises:
        FormatError: The file is damaged, too large, of an unknown kind or without triangles.
        ValueError: So is a mesh that is no file, or the model would be too large.
    """
    size = checks.integer(size, "size", 1, limits.MAX_SIZE)
    colors = checks.integer(colors, "colors", 1, limits.MAX_COLORS)
    solid, smooth = checks.flag(solid, "solid"), checks.flag(smooth, "smooth")
    if up is not None and not (isinstance(up, str) and up in UP_TURNS):
        raise ValueError(f"up must be one of {', '.join(map(repr, UP_TURNS))}, not {up!r}")
    report = checked_progress(progress)

    report(0.0)
    parts, up = read_parts(mesh, up)
    with blaming(mesh):
        fitted = fit(*joined(parts, up), size)
        color = only_color(parts)
        paint = paint_of(parts, fitted.kept) if color is None else None
    most = limits.MAX_SMOOTH_BOX if smooth else limits.MAX_BOX
    check_limit(math.prod(fitted.shape), most, f"at size {size}, the box holds {{}} voxels")
    check_limit(fitted.work, limits.MAX_WORK, f"at size {size}, triangles meet voxels about {{}} times")

    shell, nudges = _shell_of(fitted, report)
    walls, palette, indices = fitted, np.array([color]), None
    if paint is not None:
        rgba, is_whole = _shell_colors(fitted, nudges, paint, shell, report)
        if smooth:
            rgba[:, 3] = 255  # ground is opaque
        palette, indices = reduced(rgba, colors)
        # Cut-outs, such as leaves and backdrops, enclose nothing.
        walls = fitted._replace(triangles=fitted.triangles[is_whole])
    has_cut_outs = paint is not None and bool(paint.styles["cutoff"].any())
    filled = find_inside(walls, None if smooth else shell, has_cut_outs) if solid or smooth else shell
    distances = _distances_of(fitted, report) if smooth else None
    if distances is not None:
        filled = with_sheets(filled, shell, find_pierced(walls, filled), distances)
    if not len(palette):  # it is all cut out
        filled = shell
    report(0.9)

    count = count_of(filled)
    check_limit(count, limits.MAX_CELLS, f"at size {size}, the model has {{}} cells")
    if indices is None or len(palette) <= 1:
        indices = np.zeros(count, np.uint16)
    elif filled is not shell:
        indices = nearest_colors(shell, indices, filled, count)
    model = _model_of(filled, indices, palette, fitted.shape, smooth)
    if distances is not None:
        model.magnitudes = magnitudes_of(distances)
    report(1.0)
    return model


def _batches(mesh: Fitted, report: Progress, start: float, end: float) -> Iterator[slice]:
    count = len(mesh.triangles)
    for batch in range(_BATCHES):
        report(start + (end - start) * batch / _BATCHES)
        yield slice(count * batch // _BATCHES, count * (batch + 1) // _BATCHES)


def _shell_of(mesh: Fitted, report: Progress) -> tuple[Grid, NDArray[np.int8]]:
    shell, nudges = new_grid(mesh.shape), np.empty(len(mesh.triangles), np.int8)
    if find_nudges(mesh.points, mesh.triangles, mesh.shape, nudges):
        nudge_inwards(mesh.points, mesh.triangles, mesh.shape, find_inside(mesh), mesh.volume < 0, nudges)
    for rows in _batches(mesh, report, 0.2, 0.3):
        mark_shell(mesh.points, mesh.triangles[rows], nudges[rows], strides_of(shell), shell.reshape(-1))
    return shell, nudges


def _shell_colors(
    mesh: Fitted, nudges: NDArray[np.int8], paint: Paint, shell: Grid, report: Progress
) -> tuple[NDArray[np.uint8], NDArray[np.bool_]]:
    """Take what is cut out away from `shell`. Return the RGBA of the rest, and which triangles are whole."""
    count = count_of(shell)
    check_limit(count, limits.MAX_COLORED_SHELL, "the model's surface has {} coloured cells")
    sums, ranks, is_whole = np.zeros(count, SUMS), ranks_of(shell), np.empty(len(nudges), np.bool_)
    samples = samples_for(mesh)
    for rows in _batches(mesh, report, 0.4, 0.7):
        shapes = mesh.points, mesh.triangles[rows], nudges[rows]
        looks = paint.colors[rows], paint.uvs[rows], paint.style_numbers[rows], paint.styles, paint.texels
        sum_colors(*shapes, *looks, paint.is_flat, samples, shell, ranks, sums, is_whole[rows])
    colors = np.empty((count, 4), np.uint8)
    return colors[: finish_colors(sums, paint.is_flat, shell.reshape(-1), colors)], is_whole


def _distances_of(mesh: Fitted, report: Progress) -> NDArray[np.uint8]:
    distances = new_distances(mesh.shape)
    x, y, z = distances.strides
    for rows in _batches(mesh, report, 0.7, 0.9):
        measure_distances(mesh.points, mesh.triangles[rows], (x, y, z), distances.reshape(-1))
    return distances


def _model_of(
    filled: Grid, indices: NDArray[np.uint16], palette: NDArray[np.uint8], shape: checks.Voxel, smooth: bool
) -> Model:
    cells = np.empty((len(indices), 3), np.int32)
    list_cells(filled, cells.reshape(-1))
    materials = [
        smooth_color_material((r, g, b)) if smooth else Material((r, g, b, a))
        for r, g, b, a in palette.tolist()
    ]
    if smooth:  # some colours may be left only on voxels that are air
        return assemble_model(cells, indices, materials.__getitem__, ((0, 0, 0), shape))
    # Every colour is in use. Finding that out from each cell would take longer than all the rest of a solid.
    model = assemble_model(cells, indices[:0], materials.__getitem__, ((0, 0, 0), shape))
    indices.flags.writeable = False
    model.palette = ModelPalette(tuple(materials), indices)
    return model
