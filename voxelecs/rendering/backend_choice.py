"""Chooses how a world is drawn, and chooses again when the game's window or its needs change."""

from __future__ import annotations

from typing import Any, NamedTuple

from voxelecs.rendering.clipping import Planes
from voxelecs.rendering.driver import has_fixed_function, is_panda3d_software
from voxelecs.rendering.options import RenderOptions
from voxelecs.rendering.shaded.programs import Programs, compiles


class Baking(NamedTuple):
    """What baked nodes depend on.

    Attributes:
        software: Whether Panda3D's software renderer draws.
        core: Whether an OpenGL core profile does.
        linear: Whether colours are linear.
        planes: The clip planes to cut the meshes by, in voxels.
    """

    software: bool
    core: bool
    linear: bool
    planes: Planes


class BackendChoice:
    """Follows the driver of the main window.

    Attributes:
        programs: The shaders that it runs, or ``None``.
        applies_clip_planes: Whether Panda3D applies clip planes on it.

    Raises:
        ValueError: The game's own shader does not compile.
    """

    def __init__(self, window: Any, options: RenderOptions, sequences: bool, smooth: bool = False) -> None:
        shader = options.shader
        if shader is not None and window.get_gsg().supports_glsl and not compiles([shader], window):
            raise ValueError("shader does not compile; Panda3D has logged the driver's message")
        self._options, self._clipped, self._needs = options, False, (sequences, smooth)
        self._choose(window)

    @property
    def shadows(self) -> bool:
        return self.programs is not None and self.programs.shadows

    def follow(self, window: Any, sequences: bool, smooth: bool = False) -> bool:
        """Chooses again for a new window, or when a shader has been rejected. Returns whether it has.

        It also takes other shaders once `sequences` says that a block has frames, variants or a glow mask,
        or `smooth` that one is smooth.
        """
        outdated = window != self._window or (self.programs is not None and self.programs.rejected)
        if outdated or ((sequences, smooth) != self._needs and self.programs is not None):
            self._needs = sequences, smooth
            self._choose(window)
        return outdated

    def expect_clip_planes(self, window: Any) -> None:
        """From now on, chooses shaders that apply clip planes themselves."""
        if not self._clipped:
            self._clipped = True
            self._choose(window)

    def setup(self, linear: bool, planes: Planes) -> Programs | Baking:
        """What to make a backend from. The backend must be replaced when this changes."""
        software = is_panda3d_software(self._gsg)
        return self.programs or Baking(software, not (software or self.applies_clip_planes), linear, planes)

    def _choose(self, window: Any) -> None:
        self._window, self._gsg = window, window.get_gsg()
        self.applies_clip_planes = has_fixed_function(self._gsg)
        self.programs = Programs.for_window(window, self._options, self._clipped, *self._needs)
