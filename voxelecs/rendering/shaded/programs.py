"""Assembles the GLSL files of this folder into shaders that the driver accepts."""

from __future__ import annotations

import logging
from dataclasses import dataclass, replace
from functools import cache, cached_property

from panda3d.core import ConfigVariableBool, GraphicsOutput, Shader

from voxelecs.blocks.images import ALPHA_CUTOFF
from voxelecs.installation import package_folder
from voxelecs.meshing.vertex import RenderPass
from voxelecs.rendering import playback, sky
from voxelecs.rendering.back_faces.needs import FOLIAGE_PIXELS
from voxelecs.rendering.driver import has_fixed_function, is_software
from voxelecs.rendering.options import RenderOptions
from voxelecs.rendering.shaded.block_textures import SPAN_CODE
from voxelecs.rendering.shaded.sequences import CUT_OUT, MASKED, SEQUENCE_TEXELS
from voxelecs.rendering.shaded.uniforms import MAX_PLANES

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
    "#define sample_table texture\n#define sample_shadow texture\n"
    "out vec4 p3d_FragColor;\n#define RESULT p3d_FragColor",
    (120, "frag"): "#extension GL_EXT_texture_array : require\n#define VARYING varying\n"
    "#define sample_2d texture2D\n#define sample_table texture2D\n#define sample_layer texture2DArray\n"
    "#define sample_shadow(t, p) shadow2D(t, p).r\n#define RESULT gl_FragColor",
}
FOG_EDGE = 0.85  # from this share of the fog's end, clouds and stars show in the fog
_CONSTANTS = {
    "ALPHA_CUTOFF": ALPHA_CUTOFF,
    "SKY_CURVE": sky.SKY_CURVE,
    "LAMP_CURVE": sky.LAMP_CURVE,
    "NIGHT_TO_DUSK": "{}, {}".format(*sky.NIGHT_TO_DUSK),
    "DUSK_TO_DAY": "{}, {}".format(*sky.DUSK_TO_DAY),
    "DIRECT_FADE": sky.DIRECT_FADE,
    "SEQUENCE_TEXELS": float(SEQUENCE_TEXELS),
    "CUT_OUT_CODE": float(CUT_OUT),
    "MASKED_CODE": float(MASKED),
    "SPAN_CODE": float(SPAN_CODE),
    "VARIANT_PERIOD": float(playback.VARIANT_PERIOD),
    "VARIANT_PRIME": float(playback.VARIANT_PRIME),
    "MAX_PLANES": MAX_PLANES,
    "FOG_EDGE": FOG_EDGE,
    "FOLIAGE_PIXELS": FOLIAGE_PIXELS,
}
IS_SMOOTH = "voxel_is_smooth"  # the input that tells the terrain's shadow caster which vertex it has
SMOOTH_PRIORITY = 1 << 20  # above that of any shader of the game's, which could not read the smooth vertex
_VARIANTS = ("OPAQUE", "CUT_OUT", "BLENDED", "LIQUID", "CUT_OUT")  # for each `RenderPass`
_AIR = ("world.glsl", "air.glsl", "heavens.glsl")
_PARTS = {
    "terrain": (
        ("world.glsl", "light.glsl", "sequences.glsl", "block_table.glsl", "terrain.vert"),
        (*_AIR, "sequences.glsl", "layers.glsl", "block_albedo.glsl", "surface.frag"),
    ),
    "smooth": (
        ("world.glsl", "light.glsl", "smooth.vert"),
        (*_AIR, "sequences.glsl", "block_table.glsl", "layers.glsl", "smooth_albedo.glsl", "surface.frag"),
    ),
    "model": (("world.glsl", "light.glsl", "model.vert"), (*_AIR, "model_albedo.glsl", "surface.frag")),
    "sky": (("sky.vert",), (*_AIR, "sky.frag")),
}
_prepared: set[Shader] = set()


@dataclass(frozen=True)
class Programs:
    """The shaders for one driver and one set of options.

    Attributes:
        version: The GLSL version, 120 or 150.
        shadows: Whether they read a shadow map.
        clipping: The macro that says how they apply clip planes, if they do.
        sequences: Whether they draw animations, variants and glow masks.
        smooth: Whether the world has smooth blocks.
        max_layers: The driver's limit on a texture array.
        anisotropy: The degree of filtering to use.
        has_short: Whether there are `short_terrain` shaders.
    """

    options: RenderOptions
    version: int
    shadows: bool
    clipping: str | None
    sequences: bool
    smooth: bool
    max_layers: int
    anisotropy: int
    has_short: bool

    @staticmethod
    def for_window(
        window: GraphicsOutput, options: RenderOptions, clipped: bool, sequences: bool, smooth: bool = False
    ) -> Programs | None:
        """The shaders, or ``None`` if they are unwanted or the driver cannot run every one of them.

        With `clipped`, those for a core profile discard what lies behind the clip planes. That slows the
        depth test down, so it waits until the game has a plane. The code for `sequences` and the
        `smooth` shaders wait until a block needs them.
        """
        gsg = window.get_gsg()
        if not (options.shaders and _ALLOWED.value and gsg.supports_glsl and gsg.supports_2d_texture_array):
            return None
        modern = (gsg.driver_shader_version_major, gsg.driver_shader_version_minor) >= (1, 50)
        programs = Programs(
            options,
            version=150 if modern else 120,
            shadows=options.shadows and gsg.supports_shadow_filter,
            clipping="CLIP_VERTEX" if has_fixed_function(gsg) else "CLIP_FRAGMENT" if clipped else None,
            sequences=sequences,
            smooth=smooth,
            max_layers=gsg.max_2d_texture_array_layers,
            anisotropy=options.anisotropy or (1 if is_software(gsg) else 8),
            has_short=is_software(gsg) and options.skip_back_faces and options.shader is None,
        )
        _prepared.update(set(programs.shaders) - {options.shader})
        if not compiles(programs.shaders, window):
            _log.warning("%s cannot compile the voxel shaders; drawing without them", gsg.driver_renderer)
            return None
        return programs

    @cached_property
    def shaders(self) -> list[Shader]:
        """All that a world can come to use."""
        shaders = [*map(self.terrain, RenderPass), self.model()]
        if self.has_short:
            shaders += map(self.short_terrain, (RenderPass.OPAQUE, RenderPass.FOLIAGE))
        if self.smooth:
            shaders += self.smooth_shaders()
        if self.options.sky:
            shaders.append(self.sky())
        if self.shadows:
            shaders += self.shadow_casters().values()
        return shaders

    @property
    def rejected(self) -> bool:
        """Whether a driver has failed to compile one since, as that of a minimised or a later window may."""
        return any(shader.get_error_flag() for shader in self.shaders)

    def differs_by_blocks(self, other: Programs) -> bool:
        """Whether they differ only in what the world's blocks need."""
        return replace(other, sequences=self.sequences, smooth=self.smooth) == self

    def terrain(self, render_pass: RenderPass) -> Shader:
        return self.options.shader or self._get("terrain", _VARIANTS[render_pass])

    def short_terrain(self, render_pass: RenderPass) -> Shader:
        """The same picture for faces that are nearer than `FOG_EDGE`, while no texture is a recent one.

        A graphics card skips a branch that no pixel takes. llvmpipe runs it all the same, and those two
        branches took 45% of its time for pixels.
        """
        return self._get("terrain", _VARIANTS[render_pass], "SHORT")

    def smooth_shaders(self) -> list[Shader]:
        """That of smooth ground and, if there are short shaders, its short one."""
        full = self._get("smooth", "SMOOTH")
        return [full, self._get("smooth", "SMOOTH", "SHORT")] if self.has_short else [full]

    def model(self) -> Shader:
        return self._get("model", "MODEL")

    def sky(self) -> Shader:
        return self._get("sky")

    def shadow_casters(self) -> dict[str, Shader]:
        """What draws the ``terrain`` and each ``model`` into the shadow map."""
        vertices = ["EITHER_VERTEX"] if self.smooth else []
        return {
            "terrain": self._get("terrain", "CUT_OUT", "DEPTH_ONLY", *vertices),
            "model": self._get("model", "MODEL", "DEPTH_ONLY"),
        }

    def _get(self, name: str, *defines: str) -> Shader:
        if self.options.planet_radius:
            defines += ("PLANET",)
        if self.shadows and "DEPTH_ONLY" not in defines:
            defines += ("SHADOWS",)
        if self.sequences and name in ("terrain", "smooth"):
            defines += ("SEQUENCES", "MOVED_PLANTS") if self.smooth else ("SEQUENCES",)
        if "SMOOTH" in defines or (self.smooth and "OPAQUE" in defines):
            defines += ("EXACT",)
        if self.clipping and name != "sky":
            defines += (self.clipping,)
        return _shader(name, self.version, defines)


def compiles(shaders: list[Shader], window: GraphicsOutput) -> bool:
    """False if the window's driver rejects a shader. Panda3D raises nothing for that."""
    objects = window.get_gsg().get_prepared_objects()
    new = [shader for shader in shaders if not (shader.get_error_flag() or shader.is_prepared(objects))]
    for shader in new:
        shader.prepare(objects)
    if new:
        # `prepare_now` would compile in whichever window drew last. A screenshot makes this window's context
        # current, on the draw thread, and compiles what is queued. Unlike a frame, it leaves the clock alone.
        window.get_screenshot()
    return not any(shader.get_error_flag() for shader in shaders)


def release_shaders() -> None:
    """Frees the driver's copies of the built-in shaders."""
    while _prepared:
        _prepared.pop().release_all()


@cache
def _shader(name: str, version: int, defines: tuple[str, ...]) -> Shader:
    profile = " compatibility" if version >= 150 and "CLIP_VERTEX" in defines else ""  # for gl_ClipVertex
    values = dict.fromkeys(defines, 1) | _CONSTANTS
    if "SMOOTH" in defines or "EITHER_VERTEX" in defines:
        values |= _smooth_constants()
    macros = [f"#define {key} {value}" for key, value in values.items()]
    # Multisampling would otherwise extrapolate light beyond a small quad, into sparkles.
    macros.append("#define CENTROID centroid" if version >= 150 else "#define CENTROID")
    vertex, fragment = (
        "\n".join([f"#version {version}{profile}", _HEADERS[version, stage], *macros, *map(_source, files)])
        for stage, files in zip(("vert", "frag"), _PARTS[name], strict=True)
    )
    return Shader.make(Shader.SL_GLSL, vertex, fragment)


def _smooth_constants() -> dict[str, float]:
    from voxelecs.meshing.smooth.mesh import POSITION_BIAS
    from voxelecs.meshing.smooth.slopes import FLAT_RISE

    period = float(playback.GROUND_PERIOD)
    return {"FLAT_RISE": FLAT_RISE, "POSITION_BIAS": float(POSITION_BIAS), "GROUND_PERIOD": period}


@cache
def _source(name: str) -> str:
    return (package_folder() / "rendering/shaded/glsl" / name).read_text(encoding="utf-8")
