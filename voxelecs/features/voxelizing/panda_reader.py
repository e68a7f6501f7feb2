"""Takes the parts from a Panda3D scene graph, in the colours that it gives them without a shader."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from panda3d import core
from panda3d.core import Geom, InternalName, SamplerState, Texture, TextureStage

from voxelecs.features.voxelizing.limits import MAX_NODES, MAX_PARTS, MAX_TEXELS, check_limit
from voxelecs.features.voxelizing.parts import Look, Part, Wrap, check_counts, srgb_bytes

_WRAPS = {
    SamplerState.WM_repeat: Wrap.REPEAT,
    SamplerState.WM_mirror: Wrap.MIRROR,
    SamplerState.WM_mirror_once: Wrap.MIRROR,
}
# The other modes are for normals, gloss, height and glow.
_COLOR_MODES = (
    TextureStage.M_modulate,
    TextureStage.M_modulate_glow,
    TextureStage.M_modulate_gloss,
    TextureStage.M_replace,
    TextureStage.M_decal,
    TextureStage.M_combine,
)
_SRGB_FORMATS = (Texture.F_srgb, Texture.F_srgb_alpha, Texture.F_sluminance, Texture.F_sluminance_alpha)
_INDEX_TYPES = {Geom.NT_uint8: np.uint8, Geom.NT_uint16: np.uint16, Geom.NT_uint32: np.uint32}


def node_parts(root: Any, to_z_up: bool) -> list[Part]:
    """Return the visible parts under a node, with its own transform and not its ancestors'.

    With `to_z_up`, they are converted from Panda3D's default coordinate system.
    """
    if root.is_empty():
        raise ValueError("mesh is an empty NodePath")
    system = core.get_default_coordinate_system() if to_z_up else core.CS_zup_right
    turn = np.array(core.LMatrix4d.convert_mat(system, core.CS_zup_right))
    # A left-handed system mirrors the winding too, which `joined` would otherwise reverse.
    is_left_handed = np.linalg.det(turn) < 0
    drawn = list(_visible_geoms(root))
    check_counts(
        sum(primitive.get_num_faces() for geom, *_ in drawn for primitive in geom.get_primitives()),
        sum(geom.get_vertex_data().get_num_rows() for geom, *_ in drawn),
    )
    reader = _Reader()
    parts = [reader.part(geom, state)._replace(matrix=matrix @ turn) for geom, state, matrix in drawn]
    return [part._replace(triangles=part.triangles[:, ::-1]) for part in parts] if is_left_handed else parts


def _visible_geoms(root: Any) -> Iterator[tuple[Any, Any, NDArray[np.float64]]]:
    """Each Geom of polygons, with its whole state and its matrix."""
    waiting = [(root.node(), root.get_net_state(), np.array(root.get_mat(), np.float64))]
    nodes, parts = 1, 0
    while waiting:
        node, state, matrix = waiting.pop()
        check_limit(nodes := nodes + node.get_num_children(), MAX_NODES, "the scene has at least {} nodes")
        for number in range(node.get_num_geoms() if node.is_geom_node() else 0):
            geom = node.get_geom(number)
            parts += max(geom.get_num_primitives(), 1)
            check_limit(parts, MAX_PARTS, "the scene has at least {} parts")
            if geom.get_primitive_type() == Geom.PT_polygons:
                yield geom, state.compose(node.get_geom_state(number)), matrix
        if isinstance(node, core.Character):
            node.force_update()  # as drawing it would, so that its vertices follow its pose
        children = list(node.get_children())
        if isinstance(node, core.LODNode) and node.get_num_switches():
            children = children[node.get_highest_switch() :][:1]
        elif isinstance(node, core.SwitchNode):
            children = children[node.get_visible_child() :][:1]
        elif isinstance(node, core.SequenceNode):
            children = children[node.get_frame() :][:1]
        for child in children:
            if not child.is_overall_hidden():
                own = np.array(child.get_transform().get_mat(), np.float64)
                waiting.append((child, state.compose(child.get_state()), own @ matrix))


class _Reader:
    """Reads each texture and each Geom once, however many instances there are."""

    def __init__(self) -> None:
        self._images: dict[Any, NDArray[np.uint8] | None] = {}
        self._parts: dict[tuple[int, int], tuple[Part, Any]] = {}
        self._texels = 0

    def part(self, geom: Any, state: Any) -> Part:
        key = geom.this, state.this
        if key not in self._parts:
            self._parts[key] = self._read(geom, state), state
        return self._parts[key][0]

    def _read(self, geom: Any, state: Any) -> Part:
        data = geom.get_animated_vertex_data(True)
        vertices = _column(data, InternalName.get_vertex(), 3)
        if vertices is None:  # only a shader can place it, as with a world's chunks
            return Part(np.empty((0, 3)), np.empty((0, 3), np.int32))
        look, uvs, color = _blending(state), None, _color_of(data, state)
        attrib = state.get_attrib(core.TextureAttrib)
        stages = [stage for stage in attrib.get_on_stages() if stage.mode in _COLOR_MODES] if attrib else []
        # panda3d-gltf stores a material's colours as they are in the file, and marks its textures as sRGB.
        is_linear = False
        if stages:
            stage, texture = stages[0], attrib.get_on_texture(stages[0])
            uvs, image = _column(data, stage.get_texcoord_name(), 2), self._image(texture)
            if image is not None:
                uvs = np.zeros((len(vertices), 2), np.float32) if uvs is None else uvs  # as it is drawn
                sampler, is_linear = attrib.get_on_sampler(stage), texture.format in _SRGB_FORMATS
                wrap_u, wrap_v = (_WRAPS.get(mode, Wrap.CLAMP) for mode in (sampler.wrap_u, sampler.wrap_v))
                look, uvs = look._replace(image=image, wrap=(wrap_u, wrap_v)), _moved(uvs, state, stage)
                if stage.mode in (TextureStage.M_replace, TextureStage.M_decal):
                    color = np.ones(4, np.float32)
        if scale := state.get_attrib(core.ColorScaleAttrib):
            color = color * np.array(scale.get_scale(), np.float32)
        return Part(vertices, _triangles_of(geom), srgb_bytes(color, linear=is_linear), look, uvs)

    def _image(self, texture: Any) -> NDArray[np.uint8] | None:
        if texture.this not in self._images:
            self._texels += texture.get_x_size() * texture.get_y_size()
            check_limit(self._texels, MAX_TEXELS, "the mesh's textures have at least {} texels")
            self._images[texture.this] = _pixels_of(texture)
        return self._images[texture.this]


def _pixels_of(texture: Any) -> NDArray[np.uint8] | None:
    """RGBA with the bottom row first, or None for a texture that is no plain picture in memory or on disk."""
    if texture.get_texture_type() != Texture.TT_2d_texture or not texture.might_have_ram_image():
        return None
    copy = texture.make_copy()  # reading it may reload or decompress it
    kinds = {
        Texture.T_unsigned_byte: np.uint8,
        Texture.T_unsigned_short: np.uint16,
        Texture.T_float: np.float32,
    }
    data = copy.get_uncompressed_ram_image()
    if not data or copy.get_component_type() not in kinds:
        return None
    values = np.frombuffer(data, kinds[copy.get_component_type()])
    values = values.reshape(copy.get_num_views(), copy.get_y_size(), copy.get_x_size(), -1)[0]
    if values.dtype != np.uint8:
        values = srgb_bytes(values / 65535 if values.dtype == np.uint16 else values)
    pixels = np.full((*values.shape[:2], 4), 255, np.uint8)
    if copy.get_format() != Texture.F_alpha:
        pixels[..., :3] = values[..., 2::-1] if values.shape[2] > 2 else values[..., :1]
    if copy.get_format() == Texture.F_alpha or values.shape[2] in (2, 4):
        pixels[..., 3] = values[..., -1]
    return pixels


def _column(data: Any, name: Any, width: int) -> NDArray[np.float32] | None:
    """A column as floats. Panda3D does the conversion, since it has many ways to pack one."""
    if not data.has_column(name):
        return None
    contents = data.get_format().get_column(name).get_contents()
    layout = core.GeomVertexArrayFormat()
    layout.add_column(name, width, Geom.NT_float32, contents, 0, 4)
    converted = data.convert_to(core.GeomVertexFormat.register_format(layout))
    return np.frombuffer(converted.get_array(0).get_handle().get_data(), np.float32).reshape(-1, width)


def _triangles_of(geom: Any) -> NDArray[np.int64]:
    corners = [np.empty(0, np.int64)]
    for primitive in geom.get_primitives():
        plain = primitive.decompose()
        if plain.is_indexed():
            indices = plain.get_vertices().get_handle().get_data()
            own = np.frombuffer(indices, _INDEX_TYPES[plain.get_index_type()]).astype(np.int64)
        else:
            own = plain.get_first_vertex() + np.arange(plain.get_num_vertices(), dtype=np.int64)
        # A triangle with adjacency has its neighbours' corners between its own.
        corners.append(own[:: plain.get_num_vertices_per_primitive() // 3])
    return np.concatenate(corners).reshape(-1, 3)


def _color_of(data: Any, state: Any) -> NDArray[np.float32]:
    """RGBA from 0 to 1, for all vertices or for each. A material's colour comes first, as under a light."""
    attrib = state.get_attrib(core.MaterialAttrib)
    material = attrib.get_material() if attrib else None
    if material is not None and (material.has_base_color() or material.has_diffuse()):
        return np.array(material.get_base_color() if material.has_base_color() else material.get_diffuse())
    attrib = state.get_attrib(core.ColorAttrib)
    if attrib and attrib.get_color_type() != core.ColorAttrib.T_vertex:
        return np.array(attrib.get_color() if attrib.get_color_type() == attrib.T_flat else (1, 1, 1, 1))
    if not data.has_column(name := InternalName.get_color()):
        return np.ones(4, np.float32)
    colors = _column(data, name, 4)
    assert colors is not None
    return colors


def _blending(state: Any) -> Look:
    transparency, test = state.get_attrib(core.TransparencyAttrib), state.get_attrib(core.AlphaTestAttrib)
    mode = transparency.get_mode() if transparency else core.TransparencyAttrib.M_none
    if test and test.get_mode() in (test.M_greater, test.M_greater_equal):
        return Look(cutoff=max(test.get_reference_alpha(), 1 / 255))
    if mode == core.TransparencyAttrib.M_binary:
        return Look(cutoff=0.5)
    return Look(blended=mode != core.TransparencyAttrib.M_none)


def _moved(uvs: NDArray[np.float32], state: Any, stage: Any) -> NDArray[np.float32]:
    attrib = state.get_attrib(core.TexMatrixAttrib)
    if not attrib or not attrib.has_stage(stage):
        return uvs
    matrix = np.array(attrib.get_mat(stage), np.float32)
    return np.asarray(uvs @ matrix[:2, :2] + matrix[3, :2], np.float32)
