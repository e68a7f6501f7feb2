"""What the worlds on one ShowBase share: its lens, and the sky."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from voxelecs.rendering.sky import Sky

if TYPE_CHECKING:
    from direct.showbase.ShowBase import ShowBase

_hosts: dict[int, Host] = {}


class Host:
    """Combines what several worlds ask of one ShowBase, so that they can close in any order.

    Attributes:
        sky: The day cycle that worlds on this base start with.
        sky_drawers: The scenes that offer to draw the sky. The first does.
    """

    def __init__(self, base: ShowBase) -> None:
        self.sky = Sky()
        self.sky_drawers: list[object] = []
        self.scenes: list[object] = []
        self._base = base
        lens = base.cam.node().get_lens()
        self._near = _Plane(lens.get_near, lens.set_near, min)
        self._far = _Plane(lens.get_far, lens.set_far, max)

    @staticmethod
    def join(base: ShowBase, scene: object, draws_sky: bool) -> Host:
        host = _hosts.get(id(base)) or _hosts.setdefault(id(base), Host(base))
        host.scenes.append(scene)
        if draws_sky:
            host.sky_drawers.append(scene)
        return host

    def leave(self, scene: object) -> None:
        self.claim_planes(scene, None, None)
        self.scenes.remove(scene)
        if scene in self.sky_drawers:
            self.sky_drawers.remove(scene)
        if not self.scenes:
            del _hosts[id(self._base)]

    def claim_planes(self, scene: object, near: float | None, far: float | None) -> None:
        """Makes the lens cover at least `near` to `far`. ``None`` or 0 asks for nothing."""
        self._near.claim(scene, near)
        self._far.claim(scene, far)


class _Plane:
    """A clip plane, kept at the widest of the game's own value and the worlds' claims.

    A value that the game sets later stays until a claim changes, and then counts as the game's own.
    """

    def __init__(self, get: Callable[[], float], put: Callable[[float], None], widest: Any) -> None:
        self._get, self._put, self._widest = get, put, widest
        self._claims: dict[object, float] = {}
        self._own = self._applied = get()

    def claim(self, scene: object, value: float | None) -> None:
        if self._claims.get(scene) == (value or None):
            return
        if self._get() != self._applied:
            self._own = self._get()
        if value:
            self._claims[scene] = value
        else:
            del self._claims[scene]
        self._put(self._widest([self._own, *self._claims.values()]))
        self._applied = self._get()
