"""A model on its own in a scene, with lights and an orbiting camera."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from panda3d.core import (
    AmbientLight,
    CS_zup_right,
    DirectionalLight,
    GraphicsOutput,
    Lens,
    LMatrix4,
    LVector3,
    NodePath,
    get_default_coordinate_system,
)

from voxelecs.formats.picture_camera import BACKGROUND, FILL_LIGHT, KEY_LIGHT, TO_KEY_LIGHT, Camera, bounds
from voxelecs.formats.picture_kernels import CUTOFF
from voxelecs.formats.surfaces import Surface
from voxelecs.rendering.driver import has_fixed_function, is_panda3d_software
from voxelecs.rendering.model_shader import model_shader
from voxelecs.rendering.models import surfaces_node
from voxelecs.rendering.orbit import Orbit

_FURTHEST = 4  # times the camera's first distance
_NEAREST = 1 / 100  # of the camera's distance. A nearer plane would leave too few bits of depth.


class ModelScene:
    """Shows surfaces under `root`, as `formats.picture` would draw them.

    Args:
        surfaces: At least one.
        start: Where the camera starts.
        window: What is cleared to the background colour.
        root: The scene.
        camera: The camera's node, a child of `root`.
        lens: Its lens.

    Attributes:
        orbit: What moves the camera. Call `update` after it has.
    """

    def __init__(
        self,
        surfaces: Sequence[Surface],
        start: Camera,
        window: GraphicsOutput,
        root: NodePath[Any],
        camera: NodePath[Any],
        lens: Lens,
    ) -> None:
        self.orbit, self._lens = Orbit(camera, lens, start, _FURTHEST * start.distance), lens
        lo, hi = bounds(surfaces)
        self._radius = math.hypot(*np.maximum(hi - start.target, start.target - lo))
        gsg = window.get_gsg()
        if is_panda3d_software(gsg):  # it would draw a glow mask in place of the texture
            surfaces = [each._replace(emission=None) for each in surfaces]
        self._node = surfaces_node([each for each in surfaces if not each.style.blended], (0, 0, 0))
        self._node.reparent_to(root)
        if gsg.supports_glsl and not has_fixed_function(gsg):
            self._node.set_shader(model_shader())
            self._node.set_shader_input("cutoff", CUTOFF)
        self._blended = [each for each in surfaces if each.style.blended]
        self._blended_node: NodePath[Any] = NodePath()
        self._sorted_for: list[float] = []
        window.set_clear_color_active(True)
        red, green, blue = (channel / 255 for channel in BACKGROUND)
        window.set_clear_color((red, green, blue, 1))
        fill, key = AmbientLight("fill"), DirectionalLight("key")
        to_scene = LMatrix4.convert_mat(CS_zup_right, get_default_coordinate_system())
        key.set_direction(to_scene.xform_vec(-LVector3(*TO_KEY_LIGHT)))
        for light, level in ((fill, FILL_LIGHT), (key, KEY_LIGHT)):
            light.set_color((level, level, level, 1))
            self._node.set_light(camera.attach_new_node(light))
        self.update()

    def update(self) -> None:
        """Fit the depth range and the order of blended faces to where the camera now is."""
        camera = self.orbit.camera
        near = max(camera.distance - self._radius - 1, camera.distance * _NEAREST)
        self._lens.set_near_far(near, camera.distance + self._radius + 1)
        # Faces on a grid keep their order from back to front while the camera looks into the same octant.
        octant = np.sign(camera.axes[1])
        if self._blended and octant.tolist() != self._sorted_for:
            self._sorted_for = octant.tolist()
            self._blended_node.remove_node()
            self._blended_node = surfaces_node([_sorted(each, octant) for each in self._blended], (0, 0, 0))
            # Faces of different textures are not in order, so none may hide another.
            self._blended_node.set_depth_write(False)
            self._blended_node.set_shader_input("cutoff", 0.0)
            self._blended_node.reparent_to(self._node)

    def close(self) -> None:
        self._node.remove_node()


def _sorted(surface: Surface, forward: NDArray[np.float64]) -> Surface:
    """A surface of quads with the furthest first."""
    order = np.argsort((surface.positions[::4] + surface.positions[2::4]) @ -forward)
    rows = (4 * order[:, np.newaxis] + np.arange(4)).ravel()
    return surface._replace(
        positions=surface.positions[rows],
        normals=surface.normals[rows],
        uvs=surface.uvs[rows],
        colors=surface.colors[rows],
        brightness=surface.brightness[rows],
    )
