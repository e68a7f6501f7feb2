"""The alpha test and the fog, which a core profile lacks.

Nothing can be drawn there without a shader, and Panda3D's default one has neither. So a minimal shader stands
in for the fixed-function pipeline. If the driver rejects it, Panda3D uses its default one.
"""

from __future__ import annotations

from functools import lru_cache
from typing import Any

from panda3d.core import AlphaTestAttrib, Fog, FogAttrib, RenderState, Shader, ShaderAttrib

from voxelecs.blocks.images import ALPHA_CUTOFF
from voxelecs.rendering.sky import Color

_VERTEX = """#version 150
uniform mat4 p3d_ModelViewProjectionMatrix;
uniform mat4 p3d_ModelViewMatrix;
uniform vec4 p3d_ColorScale;
in vec4 p3d_Vertex;
in vec4 p3d_Color;
in vec2 p3d_MultiTexCoord0;
out vec4 tint;
out vec2 uv;
out float depth;

void main() {
    gl_Position = p3d_ModelViewProjectionMatrix * p3d_Vertex;
    tint = p3d_Color * p3d_ColorScale;
    uv = p3d_MultiTexCoord0;
    depth = abs((p3d_ModelViewMatrix * p3d_Vertex).z);
}
"""
_FRAGMENT = """#version 150
uniform sampler2D p3d_Texture0;
uniform sampler2D p3d_Texture1;  // white, except under a glow mask
uniform float voxel_cutoff;
uniform vec3 voxel_fog_color;
uniform vec2 voxel_fog_range;
in vec4 tint;
in vec2 uv;
in float depth;
out vec4 p3d_FragColor;

void main() {
    vec4 color = texture(p3d_Texture0, uv) * texture(p3d_Texture1, uv) * tint;
    if (color.a < voxel_cutoff) discard;
    float span = voxel_fog_range.y - voxel_fog_range.x;
    float fog = span > 0.0 ? clamp((depth - voxel_fog_range.x) / span, 0.0, 1.0) : 0.0;
    p3d_FragColor = vec4(mix(color.rgb, voxel_fog_color, fog), color.a);
}
"""


def core_shader() -> Shader:
    return Shader.make(Shader.SL_GLSL, _VERTEX, _FRAGMENT)


def root_state(shader: Shader | None) -> RenderState:
    """Keeps the game's shader off the chunks. `shader` is `core_shader()` in a core profile."""
    attrib: Any = ShaderAttrib.make()
    if shader is None:
        return RenderState.make(attrib.set_shader_off(1))
    return RenderState.make(attrib.set_shader(shader, 1).set_shader_input("voxel_cutoff", 0.0))


def cut_out_state(core: bool, cutoff: float = ALPHA_CUTOFF) -> RenderState:
    """Leaves out the clear texels."""
    if core:
        return _inputs(voxel_cutoff=cutoff)
    return RenderState.make(AlphaTestAttrib.make(AlphaTestAttrib.M_greater, cutoff))


@lru_cache(maxsize=8)  # Panda3D composes every chunk's state anew for each new Fog
def fog_state(core: bool, color: Color, start: float, end: float) -> RenderState:
    """Linear fog; none if `end` is 0."""
    if core:
        return _inputs(voxel_fog_color=color, voxel_fog_range=(start, end))
    if not end:
        return RenderState.make(FogAttrib.make_off())
    fog = Fog("voxel-fog")
    fog.set_color(*color)
    fog.set_linear_range(start, end)
    return RenderState.make(FogAttrib.make(fog))


def _inputs(**inputs: object) -> RenderState:
    attrib: Any = ShaderAttrib.make()
    return RenderState.make(attrib.set_shader_inputs(**inputs))
