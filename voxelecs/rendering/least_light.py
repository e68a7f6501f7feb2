"""Raises a sky's `cave_light` for a while, and gives the game's own value back afterwards."""

from __future__ import annotations

from dataclasses import dataclass, field

from voxelecs.rendering.sky import Sky


@dataclass
class _Raised:
    """`own` is the game's value, and `written` what the sky was last given in its place."""

    own: float
    written: float
    levels: dict[LeastLight, float] = field(default_factory=dict)


_raised: dict[Sky, _Raised] = {}  # worlds on one base share a sky


class LeastLight:
    """One world's claim. The sky gets the greatest of all claims and the game's value."""

    def __init__(self) -> None:
        self._sky: Sky | None = None

    def differs(self, sky: Sky | None, level: float) -> bool:
        """Whether `hold` would have anything to do."""
        if (sky if level else None) is not self._sky:
            return True
        if self._sky is None:
            return False
        raised = _raised[self._sky]
        return raised.levels[self] != level or raised.written != self._sky.cave_light

    def hold(self, sky: Sky | None, level: float) -> bool:
        """Claim a level, or with 0 or no sky give the claim up. Returns whether `sky` has changed."""
        if not self.differs(sky, level):
            return False
        before = sky and sky.cave_light
        if self._sky is not None:
            del _raised[self._sky].levels[self]
            _write(self._sky)
        self._sky = sky if level else None
        if self._sky is not None:
            own = self._sky.cave_light
            _raised.setdefault(self._sky, _Raised(own, own)).levels[self] = level
            _write(self._sky)
        return sky is not None and sky.cave_light != before


def _write(sky: Sky) -> None:
    raised = _raised[sky]
    if sky.cave_light != raised.written:  # the game has set it meanwhile
        raised.own = sky.cave_light
    sky.cave_light = raised.written = max([raised.own, *raised.levels.values()])
    if not raised.levels:
        del _raised[sky]
