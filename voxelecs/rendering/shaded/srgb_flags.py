"""Tells the model shader which Geoms have an sRGB texture, which the driver samples as linear colour."""

from __future__ import annotations

from typing import Any

from panda3d.core import GeomNode, NodePath, RenderState, ShaderAttrib, Texture, TextureAttrib

INPUT = "voxel_srgb"
_TAG = "voxelecs-srgb"  # on a model whose Geoms may have the input
_SRGB = frozenset((Texture.F_srgb, Texture.F_srgb_alpha, Texture.F_sluminance, Texture.F_sluminance_alpha))


def flag_srgb_geoms(model: NodePath[Any], override: int) -> None:
    """Sets the input on the Geoms that need it, and takes it off the others."""
    # A game may call this in every frame for each of its models, and most have no such texture.
    any_srgb = any(texture.get_format() in _SRGB for texture in model.find_all_textures())
    if any_srgb or _is_srgb(model.get_net_state()):
        model.set_tag(_TAG, "")
        _set_flags(model, override)
    else:
        clear_flags(model)


def clear_flags(model: NodePath[Any]) -> None:
    if model.has_tag(_TAG):
        model.clear_tag(_TAG)
        _set_flags(model, None)


def _set_flags(model: NodePath[Any], override: int | None) -> None:
    """With no override, it only takes flags off."""
    for part in model.find_all_matches("**;+s"):
        node = part.node()
        if not isinstance(node, GeomNode):
            continue
        inherited = part.get_net_state()
        for index, state in enumerate(node.get_geom_states()):
            own: Any = state.get_attrib(ShaderAttrib) or ShaderAttrib.make()
            wanted = override is not None and _is_srgb(inherited.compose(state))
            if override is not None and wanted and not own.has_shader_input(INPUT):
                node.set_geom_state(index, state.set_attrib(own.set_shader_input(INPUT, 1.0), override))
            elif own.has_shader_input(INPUT) and not wanted:
                rest = own.clear_shader_input(INPUT)
                state = state.remove_attrib(ShaderAttrib)
                node.set_geom_state(index, state if rest == ShaderAttrib.make() else state.add_attrib(rest))


def _is_srgb(state: RenderState) -> bool:
    """Only the first texture is drawn."""
    textures: Any = state.get_attrib(TextureAttrib)
    if textures is None or not textures.get_num_on_stages():
        return False
    return textures.get_on_texture(textures.get_on_stage(0)).get_format() in _SRGB
