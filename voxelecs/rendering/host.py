"""What the worlds on one ShowBase share: its cameras, their lenses, and the sky."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

from panda3d.core import ClockObject

from voxelecs.rendering.backend import Liquid
from voxelecs.rendering.cameras import View, find_views
from voxelecs.rendering.geometry import release_indices
from voxelecs.rendering.shaded.noise_texture import release_noise_texture
from voxelecs.rendering.shaded.programs import release_shaders
from voxelecs.rendering.sky import Sky

if TYPE_CHECKING:
    from direct.showbase.ShowBase import ShowBase

_hosts: dict[int, Host] = {}


class Host:
    """Combines what several worlds ask of one ShowBase, so that they can close in any order.

    Attributes:
        sky: The day cycle that worlds on this base start with.
        sky_drawers: The scenes that offer to draw the sky. The first does.
        liquids: For each scene that has a camera in one of its liquids, that liquid by camera.
    """

    def __init__(self, base: ShowBase) -> None:
        self.sky = Sky()
        self.sky_drawers: list[object] = []
        self.scenes: list[object] = []
        self.liquids: dict[object, dict[Any, Liquid]] = {}
        self._base = base
        self._planes: dict[int, tuple[_Plane, _Plane]] = {}  # near and far, by the lens's address
        self._views: list[View] = []
        self._frame_count = -1  # when they were found
        self._unseen_by: set[object] = set()

    @staticmethod
    def join(base: ShowBase, scene: object, draws_sky: bool) -> Host:
        host = _hosts.get(id(base)) or _hosts.setdefault(id(base), Host(base))
        host.scenes.append(scene)
        if draws_sky:
            host.sky_drawers.append(scene)
        return host

    def leave(self, scene: object) -> None:
        self.claim_planes(scene, ())
        self.scenes.remove(scene)
        self.liquids.pop(scene, None)
        self._unseen_by.discard(scene)
        if scene in self.sky_drawers:
            self.sky_drawers.remove(scene)
        if not self.scenes:
            del _hosts[id(self._base)]
            release_shaders()
            release_indices()
            release_noise_texture()

    def views(self, scene: object) -> list[View]:
        """The base's views. They are found once a frame for all worlds, and again if a scene asks twice."""
        frame_count = ClockObject.get_global_clock().get_frame_count()
        if scene not in self._unseen_by or frame_count != self._frame_count:
            self._views, self._frame_count = find_views(self._base), frame_count
            self._unseen_by = set(self.scenes)
        self._unseen_by.discard(scene)
        return self._views

    def share_liquids(self, scene: object, liquids: dict[Any, Liquid]) -> dict[Any, Liquid]:
        """Notes which cameras are in a scene's liquids. Returns those that are in any scene's."""
        if liquids:
            self.liquids[scene] = liquids
        else:
            self.liquids.pop(scene, None)
        return {camera: liquid for each in self.liquids.values() for camera, liquid in each.items()} | liquids

    def claim_planes(self, scene: object, claims: Iterable[tuple[Any, float | None, float | None]]) -> None:
        """Makes each lens cover at least near to far, and gives up the others. ``None`` or 0 is no claim."""
        wanted: dict[int, tuple[float | None, float | None]] = {}
        # Of the cameras that share a lens, the one that sees furthest comes last.
        for lens, near, far in sorted(claims, key=lambda claim: claim[2] or 0):
            wanted[lens.this] = near, far
            if lens.this not in self._planes:
                nearest, furthest = (
                    _Plane(lens.get_near, lens.set_near, min),
                    _Plane(lens.get_far, lens.set_far, max),
                )
                self._planes[lens.this] = nearest, furthest
        for address, planes in list(self._planes.items()):
            for plane, value in zip(planes, wanted.get(address, (None, None)), strict=True):
                plane.claim(scene, value)
            if not any(plane.claims for plane in planes):
                del self._planes[address]


class _Plane:
    """A lens's near or far plane, kept at the widest of the game's own value and the worlds' claims.

    A value that the game sets later stays until a claim changes, and then counts as the game's own.
    """

    def __init__(self, get: Callable[[], float], put: Callable[[float], None], widest: Any) -> None:
        self._get, self._put, self._widest = get, put, widest
        self.claims: dict[object, float] = {}
        self._own = self._applied = get()

    def claim(self, scene: object, value: float | None) -> None:
        if self.claims.get(scene) == (value or None):
            return
        if self._get() != self._applied:
            self._own = self._get()
        if value:
            self.claims[scene] = value
        else:
            del self.claims[scene]
        self._put(self._widest([self._own, *self.claims.values()]))
        self._applied = self._get()
