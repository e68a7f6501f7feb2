"""What a `ModelScene` is drawn with in a core profile, which has neither lights nor an alpha test."""

from panda3d.core import Shader

from voxelecs.formats.picture_camera import FILL_LIGHT, KEY_LIGHT

# A node whose lights are off, such as a lamp, has white ambient light.
_VERTEX_SHADER = f"""#version 150
uniform mat4 p3d_ModelViewProjectionMatrix;
uniform mat3 p3d_NormalMatrix;
uniform struct {{ vec4 ambient; }} p3d_LightModel;
uniform struct {{ vec4 position; }} p3d_LightSource[1];
in vec4 p3d_Vertex, p3d_Color;
in vec3 p3d_Normal;
in vec2 p3d_MultiTexCoord0;
out vec4 color;
out vec2 uv;
void main() {{
    gl_Position = p3d_ModelViewProjectionMatrix * p3d_Vertex;
    float facing = max(dot(p3d_NormalMatrix * p3d_Normal, normalize(p3d_LightSource[0].position.xyz)), 0.0);
    float light = p3d_LightModel.ambient.r < 1.0 ? {FILL_LIGHT} + {KEY_LIGHT} * facing : 1.0;
    color = vec4(p3d_Color.rgb * light, p3d_Color.a);
    uv = p3d_MultiTexCoord0;
}}
"""
_FRAGMENT_SHADER = """#version 150
uniform sampler2D p3d_TextureModulate[1], p3d_TextureAdd[1];
uniform float cutoff;
in vec4 color;
in vec2 uv;
out vec4 result;
void main() {
    result = color * texture(p3d_TextureModulate[0], uv) + vec4(texture(p3d_TextureAdd[0], uv).rgb, 0.0);
    if (result.a < cutoff) discard;
}
"""


def model_shader() -> Shader:
    """It needs the input `cutoff`: the least opacity that is drawn."""
    return Shader.make(Shader.SL_GLSL, _VERTEX_SHADER, _FRAGMENT_SHADER)
