"""Models and blocks as plain scene-graph nodes, and export to `.schem`, `.vox`, `.glb` and `.bam`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import BinaryIO

import numpy as np
from numpy.typing import ArrayLike, NDArray
from panda3d.core import (
    BamFile,
    BamWriter,
    ColorAttrib,
    CS_zup_right,
    Geom,
    GeomNode,
    LMatrix4,
    ModelRoot,
    NodePath,
    PandaNode,
    RenderState,
    SamplerState,
    StringStream,
    Texture,
    TextureStage,
    TransparencyAttrib,
    get_default_coordinate_system,
)

from voxelecs import checks
from voxelecs.blocks.definition import BlockLike
from voxelecs.blocks.images import Pixels
from voxelecs.blocks.registry import Blocks
from voxelecs.checks import Voxel
from voxelecs.formats import vox_writer
from voxelecs.formats.files import Progress, StrPath, checked_path, checked_progress, no_progress, replacing
from voxelecs.formats.glb import write_glb
from voxelecs.formats.materials import BlockMapping, scratch_registry
from voxelecs.formats.model import Model, checked_grid, checked_model
from voxelecs.formats.surfaces import Surface, grid_surfaces, model_surfaces
from voxelecs.rendering.geometry import quads, triangles, vertex_data, vertex_format
from voxelecs.rendering.icons import block_icon
from voxelecs.rendering.images import MAX_SIDE, fitted, new_texture, side_for
from voxelecs.rendering.items import item_surfaces

SUFFIXES = (".schem", ".vox", ".glb", ".bam")

_LAYOUT = vertex_format(
    [("vertex", 3, Geom.NT_float32, Geom.C_point)],
    [("normal", 3, Geom.NT_float32, Geom.C_normal)],
    [("color", 4, Geom.NT_uint8, Geom.C_color)],
    [("texcoord", 2, Geom.NT_float32, Geom.C_texcoord)],
)


def model_node(
    model: Model,
    blocks: Blocks | None = None,
    *,
    mapping: BlockMapping | None = None,
    center: bool = False,
    ambient_occlusion: bool = True,
) -> NodePath[PandaNode]:
    """Return a model as ordinary Panda3D geometry, with normals, colours and no shader. It needs no world.

    One voxel is one unit, and the model's up is the scene's.

    Args:
        model: From `load_model`, `voxelize` or `world.copy`.
        blocks: Where to find the shapes and textures of copied and mapped blocks; by default, among the stock
            blocks. It is not changed.
        mapping: As for `Model.to_array`.
        center: Put the middle of the box's floor at the origin. Otherwise cells keep their coordinates.
        ambient_occlusion: Darken the colours in corners.
    """
    checked_model(model)
    checks.flag(center, "center")
    checks.flag(ambient_occlusion, "ambient_occlusion")
    surfaces = model_surfaces(model, blocks, mapping, ambient_occlusion, no_progress)
    return surfaces_node(surfaces, (-model.size[0] / 2, -model.size[1] / 2, 0) if center else model.lo)


def block_node(block: BlockLike, blocks: Blocks | None = None, *, floor: bool = False) -> NodePath[PandaNode]:
    """Return one block as `model_node` would, with its middle at the origin: a held or dropped item.

    A block of two voxels, such as a door, comes whole. A fence, a wall or a pane with no arms is shown
    joined, as a short length.

    Args:
        block: An id or a name.
        blocks: Its registry, which is not changed; by default, the stock blocks.
        floor: Put the middle of its underside at the origin, as the node of a `Body` needs it.
    """
    checks.flag(floor, "floor")
    name, surfaces = item_surfaces(block, blocks)
    points = np.concatenate([surface.positions for surface in surfaces] or [np.zeros((1, 3), np.float32)])
    x, y, z = ((points.min(axis=0) + points.max(axis=0)) / 2).tolist()
    node = surfaces_node(surfaces, (-x, -y, -float(points[:, 2].min()) if floor else -z))
    node.set_name(name)
    return node


def icon_texture(block: BlockLike, blocks: Blocks | None = None, size: int = 64) -> Texture:
    """Return `block_icon` as a Panda3D texture, for a card or a DirectGUI image with transparency on.

    `size` is at most 512, and is rounded up to a power of two.
    """
    side = 1 << (checks.integer(size, "size", 1, MAX_SIDE) - 1).bit_length()
    texture = new_texture("icon", smooth=True)
    texture.set_wrap_u(SamplerState.WM_clamp)
    texture.set_wrap_v(SamplerState.WM_clamp)
    texture.setup_2d_texture(side, side, Texture.T_unsigned_byte, Texture.F_rgba)
    texture.set_ram_image(fitted(block_icon(block, blocks, side), side))
    return texture


def export_suffix(path: StrPath) -> str:
    """Return the path's suffix in lower case, or raise ValueError if it names no format that we write."""
    suffix = checked_path(path).suffix.lower()
    if suffix not in SUFFIXES:
        raise ValueError(f"path must end in .schem, .vox, .glb or .bam, not {str(path)!r}")
    return suffix


def export_voxels(
    path: StrPath,
    voxels: ArrayLike,
    blocks: Blocks,
    lo: Sequence[int] = (0, 0, 0),
    *,
    density: ArrayLike | None = None,
    progress: Progress | None = None,
) -> None:
    """Write an `[x, y, z]` array of ids as `.schem`, `.vox`, `.glb` or `.bam`, by the suffix.

    The file is replaced wholly or not at all. Its origin is the array's lowest corner, since none of these
    formats copes with coordinates in the millions.

    Args:
        path: The file to write.
        voxels: The ids.
        blocks: The registry that they belong to.
        lo: Where that corner lay in its world. `.glb` and `.bam` note it, as an extra and a tag named "lo".
        density: For smooth ground, an array of the same shape, as `world.density` gives. The ids decide
            which voxels are ground. Only `.glb` and `.bam` keep it.
        progress: Called now and then with the fraction done.

    Raises:
        OSError: The file could not be written.
    """
    suffix, report = export_suffix(path), checked_progress(progress)
    ids, corner = checked_grid(voxels, blocks), checks.voxel(lo, "lo")
    magnitudes = None if density is None else _checked_magnitudes(density, ids.shape)
    with replacing(checked_path(path)) as file:
        if suffix == ".vox":
            vox_writer.write_grid(file, ids, blocks, report)
        elif suffix == ".schem":
            _write_schem(file, Model.from_array(ids, blocks), blocks, report)
        else:
            _write_mesh(
                file, suffix, grid_surfaces(ids, blocks, suffix == ".bam", report, magnitudes), corner
            )
    report(1.0)


def export_model(
    path: StrPath, model: Model, blocks: Blocks | None = None, *, progress: Progress | None = None
) -> None:
    """Write a model as `.schem`, `.vox`, `.glb` or `.bam`, as `export_voxels` does.

    A `.vox` keeps its coordinates. `blocks` is as for `model_node`.
    """
    suffix, report = export_suffix(path), checked_progress(progress)
    checked_model(model)
    with replacing(checked_path(path)) as file:
        if suffix == ".vox":
            vox_writer.write_model(file, model, report)
        elif suffix == ".schem":
            _write_schem(file, model, blocks, report)
        else:
            _write_mesh(file, suffix, model_surfaces(model, blocks, None, suffix == ".bam", report), model.lo)
    report(1.0)


def _checked_magnitudes(density: ArrayLike, shape: tuple[int, ...]) -> NDArray[np.uint8]:
    from voxelecs.blocks.density import checked_density, magnitudes_of

    values = checked_density(np.ma.filled(density, -1) if np.ma.isMA(density) else density, "density")
    if values.shape != shape:
        raise ValueError(f"density must have the shape of voxels, {shape}, not {values.shape}")
    return magnitudes_of(values)


def _write_schem(file: BinaryIO, model: Model, blocks: Blocks | None, progress: Progress) -> None:
    from voxelecs.formats.minecraft_names import minecraft_names
    from voxelecs.formats.schematics.writer import write_schem

    write_schem(file, model, minecraft_names(model, scratch_registry(blocks)), progress)


def _write_mesh(file: BinaryIO, suffix: str, surfaces: list[Surface], lo: Voxel) -> None:
    if suffix == ".glb":
        write_glb(file, surfaces, {"lo": lo})
        return
    root = surfaces_node(surfaces, (0, 0, 0))
    root.set_tag("lo", " ".join(map(str, lo)))
    stream, bam = StringStream(), BamFile()
    written = bam.open_write(stream)
    if written:
        bam.writer.set_file_texture_mode(BamWriter.BTM_rawdata)
        written = bam.write_object(root.node())
    bam.close()
    if not written:
        raise OSError("Panda3D could not encode the model as .bam")
    file.write(stream.data)


def surfaces_node(surfaces: list[Surface], corner: tuple[float, float, float]) -> NodePath[PandaNode]:
    """Return surfaces as a node, with their origin at `corner`."""
    root: NodePath[PandaNode] = NodePath(ModelRoot("voxels"))
    # The transform goes on the children, so that the root's is the game's to set.
    turn = LMatrix4.convert_mat(CS_zup_right, get_default_coordinate_system())
    placement = LMatrix4.translate_mat(*corner) * turn
    for surface in surfaces:
        part = root.attach_new_node(_geom_node(surface))
        part.set_mat(placement)
        if surface.image is not None:
            part.set_texture(_texture(surface.name, surface.image))
        if surface.emission is not None:
            glow = TextureStage("glow")
            glow.mode, glow.sort = TextureStage.M_add, 1
            part.set_texture(
                glow, _texture(f"{surface.name} glow", np.insert(surface.emission, 3, 255, axis=2))
            )
        if surface.style.blended:
            part.set_transparency(TransparencyAttrib.M_alpha)
        elif surface.image is not None and surface.image[..., 3].min() < 255:
            part.set_transparency(TransparencyAttrib.M_dual)
        if surface.style.two_sided:
            part.set_two_sided(True)
        if surface.style.glow:
            part.set_light_off()
    return root


def _geom_node(surface: Surface) -> GeomNode:
    colors = surface.colors.copy()
    if not surface.style.glow:
        colors[:, :3] = colors[:, :3] * surface.brightness[:, np.newaxis] + 0.5
    data = vertex_data(_LAYOUT, surface.positions, surface.normals, colors, surface.uvs)
    node = GeomNode(surface.name)
    # Panda3D's generated shaders only use vertex colours when the state asks for them.
    geom = (
        quads(data, 0, len(colors) // 4) if surface.triangles is None else triangles(data, surface.triangles)
    )
    node.add_geom(geom, RenderState.make(ColorAttrib.make_vertex()))
    return node


def _texture(name: str, image: Pixels) -> Texture:
    side = side_for(image)
    texture = new_texture(name, smooth=False)
    texture.set_minfilter(SamplerState.FT_nearest_mipmap_linear)
    texture.setup_2d_texture(side, side, Texture.T_unsigned_byte, Texture.F_rgba)
    texture.set_ram_image(fitted(image, side))
    return texture
