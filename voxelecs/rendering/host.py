"""What the worlds on one ShowBase share: its lens, and the sky."""

from __future__ import annotations

from typing import TYPE_CHECKING

from voxelecs.rendering.sky import Sky

if TYPE_CHECKING:
    from direct.showbase.ShowBase import ShowBase

_hosts: dict[int, Host] = {}


class Host:
    """Merges the claims of several worlds, so that they can close in any order.

    Attributes:
        sky: The day cycle that worlds on this base start with.
        sky_drawers: The guests that offer to draw the sky. The first does.
    """

    def __init__(self, base: ShowBase) -> None:
        self.sky = Sky()
        self.sky_drawers: list[object] = []
        self.guests: list[object] = []
        self._base = base
        self._lens = base.cam.node().get_lens()
        self._claims: dict[object, tuple[float | None, float | None]] = {}
        self._own = self._applied = (self._lens.get_near(), self._lens.get_far())

    @staticmethod
    def join(base: ShowBase, guest: object, draws_sky: bool) -> Host:
        host = _hosts.get(id(base)) or _hosts.setdefault(id(base), Host(base))
        host.guests.append(guest)
        if draws_sky:
            host.sky_drawers.append(guest)
        return host

    def leave(self, guest: object) -> None:
        self.claim_planes(guest, None, None)
        del self._claims[guest]
        self.guests.remove(guest)
        if guest in self.sky_drawers:
            self.sky_drawers.remove(guest)
        if not self.guests:
            del _hosts[id(self._base)]

    def claim_planes(self, guest: object, near: float | None, far: float | None) -> None:
        """Has the lens see at least from `near` to `far`. A plane that the game has set since is kept."""
        if self._claims.get(guest) == (near, far):
            return
        now = self._lens.get_near(), self._lens.get_far()
        own_near, own_far = (
            own if value == applied else value
            for own, applied, value in zip(self._own, self._applied, now, strict=True)
        )
        self._own = own_near, own_far
        self._claims[guest] = near, far
        self._lens.set_near_far(
            min([own_near, *(near for near, _ in self._claims.values() if near)]),
            max([own_far, *(far for _, far in self._claims.values() if far)]),
        )
        self._applied = self._lens.get_near(), self._lens.get_far()
