"""Turns voxels of any extent into plain quads and triangles, grouped by how they are drawn."""

from __future__ import annotations

import copy
from collections import defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from voxelecs.blocks.images import picture_span, with_hidden_colors_filled
from voxelecs.blocks.registry import Blocks
from voxelecs.blocks.tables import SMOOTH
from voxelecs.checks import Voxel
from voxelecs.formats.cells import encloses
from voxelecs.formats.files import Progress
from voxelecs.formats.materials import BlockMapping, scratch_registry
from voxelecs.formats.model import Model
from voxelecs.formats.tiles import FULL, Tile, grid_tiles, model_tiles
from voxelecs.meshing import vertex
from voxelecs.meshing.batch import mesh_tiles
from voxelecs.meshing.mesh import quad_normals
from voxelecs.storage.boxes import around, moved

if TYPE_CHECKING:
    from voxelecs.formats.ground import Ground

_NORMALS = np.array(vertex.FACE_NORMALS, np.float32)
_AO_BRIGHTNESS = np.array(vertex.OPENNESS_BRIGHTNESS, np.float32)
# A texture's right and up on each face: upright and unmirrored from outside, as a world draws it.
_RIGHT = np.array([(0, 1, 0), (0, -1, 0), (-1, 0, 0), (1, 0, 0), (1, 0, 0), (1, 0, 0)], np.float32)
_UP = np.array([(0, 0, 1)] * 4 + [(0, 1, 0), (0, -1, 0)], np.float32)


class Style(NamedTuple):
    """What quads must share to be drawn together.

    Attributes:
        image: An index into the registry's images; 0 for plain colours, which may differ from quad to quad.
            Of an animation or of variants, it is the first.
        tint: The RGBA bytes that multiply the image; white for plain colours.
        blended: Whether it is see-through.
        two_sided: Whether its back is drawn.
        glow: The level of light that it gives, from 0 to 15; 0 if the block has glow masks.
        cut_out: Whether its clear pixels are left out.
        glow_image: The index of its glow mask among the images, or ``None``.
    """

    image: int
    tint: tuple[int, ...]
    blended: bool
    two_sided: bool
    glow: int
    cut_out: bool
    glow_image: int | None


class Surface(NamedTuple):
    """Quads of one style, four vertices each, or its triangles; counter-clockwise from outside.

    Attributes:
        name: The name of a block that uses the texture, or "colors".
        style: How to draw it.
        image: The texture with its tint, as RGBA with the top row first; None for plain colours. It is
            opaque unless the style is blended or cut out.
        positions: float32 (V, 3), in voxels from the box's lowest corner, z up.
        normals: float32 (V, 3).
        uvs: float32 (V, 2), with v upwards. The texture repeats.
        colors: uint8 (V, 4), in sRGB; white where there is a texture.
        brightness: float32 (V,): ambient occlusion, 1 in the open.
        emission: If it has a glow mask, the colour that it gives off, as RGB with the same `uvs`.
        triangles: For smooth ground, uint32 (T, 3). None if the vertices are those of quads.
    """

    name: str
    style: Style
    image: NDArray[np.uint8] | None
    positions: NDArray[np.float32]
    normals: NDArray[np.float32]
    uvs: NDArray[np.float32]
    colors: NDArray[np.uint8]
    brightness: NDArray[np.float32]
    emission: NDArray[np.uint8] | None = None
    triangles: NDArray[np.uint32] | None = None


def grid_surfaces(
    voxels: NDArray[np.uint16],
    blocks: Blocks,
    ambient_occlusion: bool,
    progress: Progress,
    magnitudes: NDArray[np.uint8] | None = None,
) -> list[Surface]:
    """Mesh an array of checked ids. All around it is air, so a cut through the ground is closed."""
    x, y, z = voxels.shape
    return _surfaces(grid_tiles(voxels, magnitudes), (x, y, z), blocks, ambient_occlusion, progress)


def model_surfaces(
    model: Model,
    blocks: Blocks | None,
    mapping: BlockMapping | None,
    ambient_occlusion: bool,
    progress: Progress,
) -> list[Surface]:
    """Mesh a model, finding its named and mapped blocks in `blocks`, which is left as it is."""
    own = scratch_registry(blocks, mapping)
    if model.magnitudes is None or encloses((model.lo, model.hi), model.magnitudes.cells):
        return _surfaces(model_tiles(model, own, mapping), model.size, own, ambient_occlusion, progress)
    # It has the density of the air around it, as an island does, so its box has not cut its ground.
    wider = copy.copy(model)
    wider.lo, wider.hi = around(
        [model.magnitudes.box, (moved(model.lo, (-1, -1, -1)), moved(model.hi, (1, 1, 1)))]
    )
    surfaces = _surfaces(model_tiles(wider, own, mapping), wider.size, own, ambient_occlusion, progress)
    shift = np.subtract(wider.lo, model.lo).astype(np.float32)
    return [surface._replace(positions=surface.positions + shift) for surface in surfaces]


def _surfaces(
    tiles: Iterator[Tile], size: Voxel, blocks: Blocks, ambient_occlusion: bool, progress: Progress
) -> list[Surface]:
    pieces, corners, grounds, tables = [], [], [], blocks.tables
    for corner, ids, magnitudes, done in tiles:
        kinds = tables.surface[ids] if blocks.catalog.builder.has_smooth else None
        if kinds is not None and (kinds == SMOOTH).any():
            from voxelecs.formats import ground

            own = np.full(ids.shape, FULL, np.uint8) if magnitudes is None else magnitudes
            own = ground.continued(own, corner, size)
            (mesh,) = mesh_tiles(ids[None], tables, ambient_occlusion=ambient_occlusion, magnitudes=own[None])
            if mesh is not None and mesh.smooth is not None:
                grounds.append(ground.ground_in_tile(mesh.smooth, kinds, own, corner, size))
        else:
            (mesh,) = mesh_tiles(ids[None], tables, ambient_occlusion=ambient_occlusion)
        if mesh is not None:
            pieces.append(mesh.vertices)
            corners.append(corner)
        progress(done)
    smooth = _ground_surfaces(ground.joined(grounds, size), blocks) if grounds else []
    return _quad_surfaces(pieces, corners, blocks) + smooth


def _quad_surfaces(pieces: list[NDArray[np.void]], corners: list[Voxel], blocks: Blocks) -> list[Surface]:
    counts = [len(piece) // 4 for piece in pieces]
    if not any(counts):
        return []
    # Structured arrays are copied a field at a time; as rows of words a quad moves in one piece.
    quads = np.concatenate([piece.view(np.uint64) for piece in pieces]).reshape(sum(counts), -1)
    offsets = np.repeat(np.array(corners, np.float32), counts, axis=0)
    first = quads.view(vertex.VERTEX)[:, 0]
    keys = first["block"].astype(np.int32) * 6 + (first["flags"] & vertex.FACE_MASK)
    return [
        _surface(style, quads[rows].view(vertex.VERTEX), offsets[rows], blocks)
        for style, rows in _by_style(keys, blocks)
    ]


def _ground_surfaces(ground: Ground, blocks: Blocks) -> list[Surface]:
    """An ordinary viewer has no triplanar shader, so each triangle gets the texture of one face."""
    ids, faces = ground.looks()
    keys, count, surfaces = 6 * ids + faces, len(ground.positions), []
    for style, rows in _by_style(keys, blocks):
        corners = keys[rows, np.newaxis] * count + ground.triangles[rows]
        distinct, numbers = np.unique(corners.reshape(-1), return_inverse=True)
        own, (block, face) = distinct % count, np.divmod(distinct // count, 6)
        points = ground.positions[own]
        uvs = np.stack([(points * way[face]).sum(axis=1) for way in (_RIGHT, _UP)], axis=1)
        name, image, emission, colors = _paint(style, block, face, blocks)
        uvs /= 1 if image is None else picture_span(image)
        vertices = points, ground.normals[own], uvs, colors, ground.brightness[own]
        triangles = numbers.astype(np.uint32).reshape(-1, 3)
        surfaces.append(Surface(name, style, image, *vertices, emission, triangles))
    return surfaces


def _by_style(keys: NDArray[Any], blocks: Blocks) -> Iterator[tuple[Style, NDArray[np.intp]]]:
    """Each style with the rows that have it. A key is six times a block, plus a face."""
    faces, face_of_row = np.unique(keys, return_inverse=True)
    members: dict[Style, list[int]] = defaultdict(list)
    for number, key in enumerate(faces.tolist()):
        members[_style(blocks, *divmod(key, 6))].append(number)
    for style, numbers in members.items():
        yield style, np.flatnonzero(np.isin(face_of_row, numbers))


def _style(blocks: Blocks, block: int, face: int) -> Style:
    definition, entries = blocks.definition(block), blocks.textures.entries_of(block)
    image, glow_image = entries[face].images[0], next(iter(entries[face].glow_images), None)
    blended = definition.blended or definition.kind in ("transparent", "liquid")
    return Style(
        image,
        tuple(blocks.tints[block].tolist()) if image or glow_image is not None else (255, 255, 255, 255),
        blended=blended,
        two_sided=definition.kind in ("foliage", "liquid"),
        glow=0 if any(entry.glow_images for entry in entries) else max(definition.light),
        cut_out=bool(image) and not blended and definition.kind != "opaque",
        glow_image=glow_image,
    )


def _image(style: Style, blocks: Blocks) -> NDArray[np.uint8]:
    image = with_hidden_colors_filled(blocks.textures.images[style.image])
    tinted: NDArray[np.uint8] = np.rint(image * np.divide(style.tint, 255)).astype(np.uint8)
    if not (style.blended or style.cut_out):
        tinted[..., 3] = 255
    return tinted


def _emission(image: NDArray[np.uint8], mask: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """The image's colours times the mask, each stretched to the larger one's size."""
    height, width = np.maximum(image.shape[:2], mask.shape[:2])
    colors, greys = (
        each[np.arange(height) * len(each) // height][:, np.arange(width) * each.shape[1] // width, :3]
        for each in (image, mask)
    )
    return np.asarray(np.rint(colors * (greys / 255)), np.uint8)


def _paint(
    style: Style, ids: NDArray[Any], faces: NDArray[Any], blocks: Blocks
) -> tuple[str, NDArray[np.uint8] | None, NDArray[np.uint8] | None, NDArray[np.uint8]]:
    """A surface's name, image and emission, and the colour of each of some faces of blocks."""
    if not style.image and style.glow_image is None:
        return "colors", None, None, blocks.tables.color[ids, faces]
    image = _image(style, blocks)
    mask = None if style.glow_image is None else blocks.textures.images[style.glow_image]
    emission = None if mask is None else _emission(image, mask)
    return blocks.name(int(ids[0])), image, emission, np.full((len(ids), 4), 255, np.uint8)


def _surface(style: Style, quads: NDArray[Any], offsets: NDArray[np.float32], blocks: Blocks) -> Surface:
    """Unpack a (Q, 4) array of vertices, given the corner of each quad's tile."""
    positions = quads["position"] * np.float32(1 / vertex.POSITION_UNIT)
    ids, flags = quads["block"][:, 0], quads["flags"][:, 0]
    faces, shaped = flags & vertex.FACE_MASK, (flags & vertex.MODEL) != 0
    normals = _NORMALS[faces]
    may_slope = shaped | (blocks.tables.liquid[ids] != 0)
    normals[may_slope] = quad_normals(positions[may_slope])
    uvs = np.zeros((len(quads), 4, 2), np.float32)
    name, image, emission, colors = _paint(style, ids, faces, blocks)
    if image is not None:
        uvs[..., 0] = np.einsum("qvi,qi->qv", positions, _RIGHT[faces])
        uvs[..., 1] = np.einsum("qvi,qi->qv", positions, _UP[faces])
        uvs[shaped] = quads["uv"][shaped] / np.float32(vertex.UV_UNIT)
    positions += offsets[:, np.newaxis]
    return Surface(
        name,
        style,
        image,
        positions.reshape(-1, 3),
        np.repeat(normals, 4, axis=0),
        uvs.reshape(-1, 2),
        np.repeat(colors, 4, axis=0),
        _AO_BRIGHTNESS[quads["shade"].reshape(-1) & vertex.OPENNESS_MASK],
        emission,
    )
