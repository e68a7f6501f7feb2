"""Meshes a tile that has smooth ground, and gives it its skirt. It runs on a worker."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from voxelecs import FarTile, Mesh
from voxelecs.blocks.tables import IS_OPAQUE, BlockTables
from voxelecs.features.lod.reach import Reach
from voxelecs.features.lod.sampling import Sample
from voxelecs.features.lod.smooth.skirt_faces import FACE_FIELDS, list_faces
from voxelecs.features.lod.smooth.skirt_vertices import Cube, Vertices, make_vertices, slot_count
from voxelecs.features.lod.smooth.source import with_smooth_canopies
from voxelecs.generation.bound import BoundGenerator
from voxelecs.jit.scratch import scratch
from voxelecs.meshing.batch import mesh_lit_tile, mesh_tiles
from voxelecs.meshing.lighting.columns import BRIGHTEST
from voxelecs.meshing.smooth.mesh import CORNER_SHIFT, POSITION_BIAS, SMOOTH_VERTEX, SmoothMesh, index_type
from voxelecs.meshing.vertex import POSITION_UNIT

# Chunks have no skirt, so the tiles that may touch them draw all the ground in their padding: otherwise level
# ground just inside a tile could be drawn by neither. At every step it would cost triangles for nothing.
MAX_STEP_BESIDE_CHUNKS = 4

Triangles = NDArray[np.int32]
_DAYLIGHT = np.empty((0, 0, 0), np.uint16)
_NO_GROUND = SmoothMesh(np.empty(0, SMOOTH_VERTEX), np.empty((0, 3), np.uint16))


def mesh_smooth_tiles(
    samples: Mapping[FarTile, Sample],
    tables: BlockTables,
    generator: BoundGenerator,
    reach: Reach,
    occlusion: bool,
) -> list[Mesh | None]:
    """The meshes of some tiles of one step, whose samples have magnitudes."""
    step = next(iter(samples)).step
    tables = with_smooth_canopies(tables, step) if generator.has_density else tables
    return [_mesh(sample, tables, step, reach.up_at(place), occlusion) for place, sample in samples.items()]


def _mesh(sample: Sample, tables: BlockTables, step: int, up: int, occlusion: bool) -> Mesh | None:
    cells, light, magnitudes = sample
    assert magnitudes is not None
    if light is None:
        (mesh,) = mesh_tiles(cells[None], tables, ambient_occlusion=occlusion, magnitudes=magnitudes[None])
        light, brightest = _DAYLIGHT, BRIGHTEST
    else:
        # The mesher needs opaque cells to be dark, and a canopy was lit as leaves.
        light = light * (tables.flags.take(cells) & IS_OPAQUE == 0)
        mesh = mesh_lit_tile(cells, light, tables, ambient_occlusion=occlusion, magnitudes=magnitudes)
        brightest = int((light & BRIGHTEST).max())
    ground = (mesh and mesh.smooth) or _NO_GROUND
    cube = Cube(cells, magnitudes, light, tables.flags, tables.surface, up, brightest)
    vertices, triangles = skirt_of(cube, ground.vertices, step <= MAX_STEP_BESIDE_CHUNKS)
    if not len(triangles):
        return mesh
    corners = (vertices["position"] / POSITION_UNIT - POSITION_BIAS).T
    if mesh is None:
        empty = Mesh.empty()
        mesh = Mesh(empty.vertices, empty.quad_counts, empty.bounds, tables.color)
    else:
        corners = np.concatenate([corners, np.transpose(mesh.bounds)], axis=1)
    mesh.bounds = tuple(corners.min(axis=1).tolist()), tuple(corners.max(axis=1).tolist())
    vertices = _joined(ground.vertices, vertices)
    parts = [ground.indices, triangles + ground.vertex_count]
    mesh.smooth = SmoothMesh(
        vertices, np.concatenate(parts, dtype=index_type(len(vertices)), casting="unsafe")
    )
    return mesh


def skirt_of(cube: Cube, own: Vertices, whole: bool) -> tuple[Vertices, Triangles]:
    """A skirt that joins the mesher's vertices, `own`. See `list_faces` for `whole`."""
    side = len(cube.cells)
    faces = scratch("skirt faces", (36 * side * side, FACE_FIELDS), np.int32)
    layer = np.empty(side * side, np.uint8)
    faces = faces[: list_faces(cube.cells, cube.magnitudes, cube.flags, cube.surface, whole, layer, faces)]
    slots = scratch("skirt slots", (2, slot_count(side)), np.int32)
    slots.fill(-1)
    vertices, quads = np.empty(4 * len(faces), SMOOTH_VERTEX), np.empty((len(faces), 4), np.int32)
    vertices = vertices[: make_vertices(cube, own, faces, slots[0], slots[1], vertices, quads)]
    return _with_palettes(vertices, _split(quads, vertices))


def _split(quads: NDArray[np.int32], vertices: Vertices) -> Triangles:
    """Splits each quad along its shorter diagonal, as the mesher does."""
    corners = vertices["position"].astype(np.int32).take(quads, axis=0)
    diagonals = corners[:, :2] - corners[:, 2:]
    lengths = np.einsum("qda,qda->dq", diagonals, diagonals)
    is_turned = (lengths[0] > lengths[1])[:, np.newaxis]
    return np.where(is_turned, quads[:, [0, 1, 3, 1, 2, 3]], quads[:, [0, 1, 2, 0, 2, 3]]).reshape(-1, 3)


def _with_palettes(vertices: Vertices, triangles: Triangles) -> tuple[Vertices, Triangles]:
    """Gives each triangle of several materials three vertices of its own, which list those materials."""
    blocks = vertices["block"].take(triangles)
    mixed = np.flatnonzero((blocks[:, 0] != blocks[:, 1]) | (blocks[:, 0] != blocks[:, 2]))
    copies = vertices.take(triangles[mixed])
    copies["block"], copies["others"] = blocks[mixed, :1], blocks[mixed, np.newaxis, 1:]
    copies["shade"] |= np.arange(3, dtype=np.uint8) << CORNER_SHIFT
    triangles[mixed] = np.arange(len(vertices), len(vertices) + copies.size).reshape(-1, 3)
    return _joined(vertices, copies.ravel()), triangles


def _joined(first: Vertices, second: Vertices) -> Vertices:
    """As bytes, since numpy copies records field by field."""
    return np.concatenate([first.view(np.uint8), second.view(np.uint8)]).view(SMOOTH_VERTEX)
