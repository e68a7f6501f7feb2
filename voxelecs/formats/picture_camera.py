"""Where the camera stands to show a model, and how the model is lit. Pictures and windows share both."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from voxelecs import checks
from voxelecs.checks import Point

if TYPE_CHECKING:
    from voxelecs.formats.surfaces import Surface

Floats = NDArray[np.float64]
Angle = tuple[float, float]
"""Degrees: the azimuth, from the -y side towards the +x side, and the elevation above the horizon."""

DEFAULT_ANGLE = (35.0, 28.0)
BACKGROUND = (51, 56, 66)
FILL_LIGHT, KEY_LIGHT = 0.63, 0.48
# The way to the key light along the camera's right, forward and up. It turns with the camera, so that no side
# of a model is always dark.
TO_KEY_LIGHT = (-0.48, -0.6, 0.64)

_FIELD_OF_VIEW = 36.0  # degrees across the longer side; a wider one makes towers lean
_FILL = 0.92  # of the picture's width or height
_BATCH = 1 << 15  # vertices whose products fit in the processor's cache


class Camera(NamedTuple):
    """A perspective camera that looks at a point. Z is up.

    Attributes:
        target: The point in the middle of the picture, in voxels.
        distance: From the eye to the target.
        angle: From where it looks.
        spread: The tangent of half the field of view, across the picture's shorter side.
    """

    target: Point
    distance: float
    angle: Angle
    spread: float

    @property
    def axes(self) -> Floats:
        """Its right, forward and up, as rows."""
        return _axes(self.angle)

    @property
    def eye(self) -> Floats:
        return np.asarray(self.target - self.distance * self.axes[1])

    def zoomed(self, zoom: float) -> Camera:
        """The same camera with a lens that shows things `zoom` times as large."""
        return self._replace(spread=self.spread / zoom)


def checked_angle(angle: Any) -> Angle:
    """Return an azimuth and an elevation as plain numbers."""
    if not isinstance(angle, tuple | list | np.ndarray) or np.ndim(angle) != 1 or len(angle) != 2:
        raise TypeError(f"angle must be (azimuth, elevation) in degrees, not {angle!r}")
    return checks.number(angle[0], "the azimuth"), checks.number(angle[1], "the elevation", -90, 90)


def checked_zoom(zoom: Any) -> float:
    """Return a zoom that leaves the field of view well between 0 and 180 degrees."""
    return checks.number(zoom, "zoom", 0.25, 100)


def bounds(surfaces: Sequence[Surface]) -> tuple[Floats, Floats]:
    """The lowest and the highest corner of the box around some surfaces."""
    reach = _reach(surfaces, np.vstack([-np.eye(3), np.eye(3)]))
    return -reach[:3], reach[3:]


def outline(surfaces: Sequence[Surface], angle: Angle) -> tuple[float, float]:
    """The width and height, in voxels, that some surfaces have when seen from afar."""
    right, _, up = _axes(angle)
    reach = _reach(surfaces, np.array([right, -right, up, -up])).tolist()
    return reach[0] + reach[1], reach[2] + reach[3]


def framing(surfaces: Sequence[Surface], angle: Angle, size: tuple[int, int]) -> Camera:
    """The camera for which some surfaces just fill a picture. All of them lie in front of it."""
    axes, slopes = _axes(angle), _slopes(size)
    right, left, top, bottom, behind, ahead = _reach(
        surfaces, np.vstack([_frustum_normals(axes, slopes), -axes[1], axes[1]])
    )
    # Each pair of sides of the frustum is pushed in until both touch, which leaves the eye where they meet.
    # The third term keeps the eye clear of a thin thing that points at it.
    depth = min(-(right + left) / (2 * slopes[0]), -(top + bottom) / (2 * slopes[1]), -behind - 1)
    middle = (ahead - behind) / 2
    x, y, z = (np.array([(right - left) / 2, middle, (top - bottom) / 2]) @ axes).tolist()
    return Camera((x, y, z), float(middle - depth), angle, _spread(size))


def framing_all_round(surfaces: Sequence[Surface], angle: Angle, size: tuple[int, int]) -> Camera:
    """A camera on the middle of some surfaces, far enough away to show them whole from any azimuth."""
    lo, hi = bounds(surfaces)
    middle, slopes = (lo + hi) / 2, _slopes(size)
    turns = range(0, 360, 30)
    normals = np.vstack([_frustum_normals(_axes((angle[0] + turn, angle[1])), slopes) for turn in turns])
    distances = (_reach(surfaces, normals) - normals @ middle).reshape(-1, 2, 2) / slopes[:, np.newaxis]
    x, y, z = middle.tolist()
    return Camera((x, y, z), max(float(distances.max()), math.dist(lo, hi) / 2 + 1), angle, _spread(size))


def _axes(angle: Angle) -> Floats:
    azimuth, elevation = map(math.radians, angle)
    right = math.cos(azimuth), math.sin(azimuth), 0
    forward = -right[1] * math.cos(elevation), right[0] * math.cos(elevation), -math.sin(elevation)
    return np.array([right, forward, np.cross(right, forward)])


def _spread(size: tuple[int, int]) -> float:
    return math.tan(math.radians(_FIELD_OF_VIEW / 2)) * min(size) / max(size)


def _slopes(size: tuple[int, int]) -> Floats:
    """How far a model may reach sideways and upwards, for each voxel of distance."""
    return np.asarray(np.divide(size, min(size)) * _spread(size) * _FILL)


def _frustum_normals(axes: Floats, slopes: Floats) -> Floats:
    """The outward normals of its right, left, top and bottom sides, not normalised."""
    right, forward, up = axes
    return np.asarray([right, -right, up, -up] - np.outer(slopes.repeat(2), forward))


def _reach(surfaces: Sequence[Surface], directions: Floats) -> Floats:
    """For each direction, its greatest dot product with any vertex."""
    reach = np.full(len(directions), -np.inf)
    for surface in surfaces:
        for start in range(0, len(surface.positions), _BATCH):
            reach = np.maximum(reach, (directions @ surface.positions[start : start + _BATCH].T).max(axis=1))
    return reach
