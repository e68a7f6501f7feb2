"""Turns voxels of any extent into plain quads, grouped by how they are drawn."""

from __future__ import annotations

import itertools
import math
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from voxelecs.blocks.images import with_hidden_colors_filled
from voxelecs.blocks.registry import Blocks
from voxelecs.checks import CHUNK_SIZES, Voxel
from voxelecs.formats.cells import group_by_tile
from voxelecs.formats.files import Progress
from voxelecs.formats.materials import BlockMapping
from voxelecs.formats.model import Model
from voxelecs.meshing import vertex
from voxelecs.meshing.mesh import quad_normals
from voxelecs.meshing.voxels import mesh_voxels

# Voxels. A model whose box is no larger is meshed from a dense array. A larger one is mostly empty, so its
# cells are sorted into tiles.
_DENSE_VOLUME = 1 << 26

_NORMALS = np.array(vertex.FACE_NORMALS, np.float32)
_AO_BRIGHTNESS = np.array(vertex.OPENNESS_BRIGHTNESS, np.float32)
# A texture's right and up on each face: upright and unmirrored from outside, as a world draws it.
_RIGHT = np.array([(0, 1, 0), (0, -1, 0), (-1, 0, 0), (1, 0, 0), (1, 0, 0), (1, 0, 0)], np.float32)
_UP = np.array([(0, 0, 1)] * 4 + [(0, 1, 0), (0, -1, 0)], np.float32)

# A tile's corner, its voxels with a border of one, and the fraction of the work done with it.
_Tile = tuple[Voxel, NDArray[np.uint16], float]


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
    """Quads of one style, four vertices each, counter-clockwise from outside.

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


def grid_surfaces(
    voxels: NDArray[np.uint16], blocks: Blocks, ambient_occlusion: bool, progress: Progress
) -> list[Surface]:
    """Mesh an array of checked ids. All around it is air, so a cut through the ground is closed."""
    return _surfaces(_grid_tiles(voxels), blocks, ambient_occlusion, progress)


def model_surfaces(
    model: Model,
    blocks: Blocks | None,
    mapping: BlockMapping | None,
    ambient_occlusion: bool,
    progress: Progress,
) -> list[Surface]:
    """Mesh a model, finding its named and mapped blocks in `blocks`, which is left as it is."""
    if blocks is not None and not isinstance(blocks, Blocks):
        raise TypeError(f"blocks must be a Blocks, not {type(blocks).__name__}")
    own = blocks.copy() if blocks else Blocks() if mapping is None else Blocks.default()
    if math.prod(model.size) <= _DENSE_VOLUME:
        tiles = _grid_tiles(model.to_array(own, mapping=mapping))
    else:
        cells = np.subtract(model.cells, model.lo, dtype=np.int64)
        tiles = _scattered_tiles(cells, model.palette.cell_ids(own, mapping))
    return _surfaces(tiles, own, ambient_occlusion, progress)


def _grid_tiles(voxels: NDArray[np.uint16]) -> Iterator[_Tile]:
    side = next((size for size in CHUNK_SIZES if size >= max(voxels.shape)), CHUNK_SIZES[-1])
    starts = [range(0, length, side) for length in voxels.shape]
    total = math.prod(map(len, starts))
    for done, (x, y, z) in enumerate(itertools.product(*starts), 1):
        part = voxels[tuple(slice(max(0, start - 1), start + side + 1) for start in (x, y, z))]
        if part.any():
            padded = np.zeros((side + 2,) * 3, np.uint16)
            padded[int(x == 0) :, int(y == 0) :, int(z == 0) :][tuple(map(slice, part.shape))] = part
            yield (x, y, z), padded, done / total


def _scattered_tiles(cells: NDArray[np.int64], ids: NDArray[np.uint16]) -> Iterator[_Tile]:
    side = CHUNK_SIZES[1]
    tiles = cells // side
    for axis in range(3):  # A cell on a tile's edge also lies in its neighbour's border.
        inner = cells[:, axis] % side
        edge = np.flatnonzero((inner == 0) | (inner == side - 1))
        neighbours = tiles[edge]
        neighbours[:, axis] += np.where(inner[edge] == 0, -1, 1)
        tiles = np.concatenate([tiles, neighbours])
        cells, ids = np.concatenate([cells, cells[edge]]), np.concatenate([ids, ids[edge]])
    done = 0
    for (i, j, k), rows in group_by_tile(tiles):
        corner = i * side, j * side, k * side
        padded = np.zeros((side + 2,) * 3, np.uint16)
        padded[tuple((cells[rows] - corner + 1).T)] = ids[rows]
        done += len(rows)
        yield corner, padded, done / len(cells)


def _surfaces(
    tiles: Iterator[_Tile], blocks: Blocks, ambient_occlusion: bool, progress: Progress
) -> list[Surface]:
    pieces, corners = [], []
    for corner, padded, fraction in tiles:
        mesh = mesh_voxels(padded, blocks, ambient_occlusion)
        pieces.append(mesh.vertices)
        corners.append(corner)
        progress(fraction)
    counts = [len(piece) // 4 for piece in pieces]
    if not any(counts):
        return []
    # Structured arrays are copied a field at a time; as rows of words a quad moves in one piece.
    quads = np.concatenate([piece.view(np.uint64) for piece in pieces]).reshape(sum(counts), -1)
    offsets = np.repeat(np.array(corners, np.float32), counts, axis=0)
    first = quads.view(vertex.VERTEX)[:, 0]
    faces, face_of_quad = np.unique(
        first["block"].astype(np.int32) * 6 + (first["flags"] & vertex.FACE_MASK), return_inverse=True
    )
    members: dict[Style, list[int]] = defaultdict(list)
    for number, key in enumerate(faces.tolist()):
        members[_style(blocks, *divmod(key, 6))].append(number)
    surfaces = []
    for style, numbers in members.items():
        rows = np.flatnonzero(np.isin(face_of_quad, numbers))
        surfaces.append(_surface(style, quads[rows].view(vertex.VERTEX), offsets[rows], blocks))
    return surfaces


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


def _surface(style: Style, quads: NDArray[Any], offsets: NDArray[np.float32], blocks: Blocks) -> Surface:
    """Unpack a (Q, 4) array of vertices, given the corner of each quad's tile."""
    positions = quads["position"] * np.float32(1 / vertex.POSITION_UNIT)
    ids, flags = quads["block"][:, 0], quads["flags"][:, 0]
    faces, shaped = flags & vertex.FACE_MASK, (flags & vertex.MODEL) != 0
    normals = _NORMALS[faces]
    may_slope = shaped | (blocks.tables.liquid[ids] != 0)
    normals[may_slope] = quad_normals(positions[may_slope])
    uvs = np.zeros((len(quads), 4, 2), np.float32)
    emission = None
    if style.image or style.glow_image is not None:
        uvs[..., 0] = np.einsum("qvi,qi->qv", positions, _RIGHT[faces])
        uvs[..., 1] = np.einsum("qvi,qi->qv", positions, _UP[faces])
        uvs[shaped] = quads["uv"][shaped] / np.float32(vertex.UV_UNIT)
        image = _image(style, blocks)
        if style.glow_image is not None:
            emission = _emission(image, blocks.textures.images[style.glow_image])
        name, colors = blocks.name(int(ids[0])), np.full((len(quads), 4), 255, np.uint8)
    else:
        name, image, colors = "colors", None, blocks.tables.color[ids, faces]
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
