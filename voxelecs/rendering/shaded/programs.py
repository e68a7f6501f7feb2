"""Assembles the GLSL files of this folder into shaders that the driver accepts."""

from __future__ import annotations

import logging
from functools import cache
from pathlib import Path

from panda3d.core import ConfigVariableBool, GraphicsOutput, Shader

from voxelecs.rendering import sky
from voxelecs.rendering.backend import LIQUID_VISIBILITY
from voxelecs.rendering.driver import is_software
from voxelecs.rendering.options import RenderOptions

_log = logging.getLogger("voxelecs")
_ALLOWED = ConfigVariableBool("voxelecs-shaders", True, "Set to false to draw voxel worlds without shaders.")

# macOS gives OpenGL 2.1 unless the game asks for a core profile, and each refuses the other's GLSL.
_HEADERS = {
    (
        150,
        "vert",
    ): "#define ATTRIBUTE in\n#define VARYING out\n#define sample_table(t, p) textureLod(t, p, 0.0)",
    (120, "vert"): "#define ATTRIBUTE attribute\n#define VARYING varying\n"
    "#define sample_table(t, p) texture2DLod(t, p, 0.0)",
    (150, "frag"): "#define VARYING in\n#define sample_2d texture\n#define sample_layer texture\n"
    "#define sample_shadow texture\nout vec4 p3d_FragColor;\n#define RESULT p3d_FragColor",
    (120, "frag"): "#extension GL_EXT_texture_array : require\n#define VARYING varying\n"
    "#define sample_2d texture2D\n#define sample_layer texture2DArray\n"
    "#define sample_shadow(t, p) shadow2D(t, p).r\n#define RESULT gl_FragColor",
}
_CONSTANTS = {
    "SKY_CURVE": sky.SKY_CURVE,
    "LAMP_CURVE": sky.LAMP_CURVE,
    "NIGHT_TO_DUSK": "{}, {}".format(*sky.NIGHT_TO_DUSK),
    "DUSK_TO_DAY": "{}, {}".format(*sky.DUSK_TO_DAY),
    "DIRECT_FADE": sky.DIRECT_FADE,
    "LIQUID_VISIBILITY": LIQUID_VISIBILITY,
}
_AIR = ("world.glsl", "air.glsl", "heavens.glsl")
_PARTS = {
    "terrain": (("world.glsl", "light.glsl", "terrain.vert"), (*_AIR, "surface.frag")),
    "model": (("world.glsl", "light.glsl", "model.vert"), (*_AIR, "surface.frag")),
    "sky": (("sky.vert",), (*_AIR, "sky.frag")),
}


class Programs:
    """The shaders for one window and one set of options.

    Attributes:
        version: The GLSL version, 120 or 150.
        shadows: Whether they read a shadow map.
        max_layers: The driver's limit on a texture array.
        anisotropy: The degree of filtering to use.
    """

    def __init__(self, window: GraphicsOutput, options: RenderOptions) -> None:
        gsg = window.get_gsg()
        modern = (gsg.driver_shader_version_major, gsg.driver_shader_version_minor) >= (1, 50)
        self.options = options
        self.version = 150 if modern else 120
        self.shadows = options.shadows and gsg.supports_shadow_filter
        self.max_layers = gsg.max_2d_texture_array_layers
        self.anisotropy = options.anisotropy or (1 if is_software(gsg) else 8)

    @staticmethod
    def for_window(window: GraphicsOutput, options: RenderOptions) -> Programs | None:
        """The shaders, or ``None`` if they are unwanted or the driver cannot run them.

        Raises:
            ValueError: The game's own shader does not compile.
        """
        gsg = window.get_gsg()
        if not (options.shaders and _ALLOWED.value and gsg.supports_glsl and gsg.supports_2d_texture_array):
            return None
        if options.shader is not None and not _compiles(options.shader, window):
            raise ValueError("shader does not compile; Panda3D has logged the driver's message")
        programs = Programs(window, options)
        if not _compiles(programs.get("terrain", "OPAQUE"), window):
            _log.warning("%s cannot compile the voxel shaders; drawing without them", gsg.driver_renderer)
            return None
        return programs

    def get(self, name: str, *defines: str) -> Shader:
        """The ``terrain``, ``model`` or ``sky`` shader, with these macros defined."""
        if self.options.planet_radius:
            defines += ("PLANET",)
        if self.shadows and "DEPTH_ONLY" not in defines:
            defines += ("SHADOWS",)
        return _shader(name, self.version, defines)


def _compiles(shader: Shader, window: GraphicsOutput) -> bool:
    # Panda3D raises nothing for a bad shader. Only the draw thread may compile, so if there is one the shader
    # is assumed to be good.
    gsg = window.get_gsg()
    if window.get_engine().get_threading_model().is_single_threaded():
        shader.prepare_now(gsg.get_prepared_objects(), gsg)
    return not shader.get_error_flag()


@cache
def _shader(name: str, version: int, defines: tuple[str, ...]) -> Shader:
    macros = [f"#define {key} {value}" for key, value in (dict.fromkeys(defines, 1) | _CONSTANTS).items()]
    # Multisampling would otherwise extrapolate light beyond a small quad, into sparkles.
    macros.append("#define CENTROID centroid" if version >= 150 else "#define CENTROID")
    vertex, fragment = (
        "\n".join([f"#version {version}", _HEADERS[version, stage], *macros, *map(_source, files)])
        for stage, files in zip(("vert", "frag"), _PARTS[name], strict=True)
    )
    return Shader.make(Shader.SL_GLSL, vertex, fragment)


@cache
def _source(name: str) -> str:
    return (Path(__file__).parent / "glsl" / name).read_text(encoding="utf-8")
