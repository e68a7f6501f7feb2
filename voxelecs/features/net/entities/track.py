"""`Track`: plays one entity's timed updates back, late enough that the next one has nearly always arrived."""

from __future__ import annotations

from collections import deque
from typing import NamedTuple

from voxelecs.checks import Point
from voxelecs.features.net.entities.messages import TIME_WRAP

# All in seconds. Each trades a later picture for fewer stalls.
_MARGIN = 0.04  # beyond the delay that the latest updates have needed
_START_MARGINS = 0.1, 0.2  # the least and the most when it starts to move, with no recent updates to go by
_DECAY = 0.002  # by which each timely update lowers the delay
MAX_DELAY = 0.5  # behind the newest update

_SLEW = 0.08  # how much faster or slower than real time it plays while the delay changes
_MAX_SAMPLES = 32


class _Sample(NamedTuple):
    time: float
    position: Point
    heading: float
    jumps: int


class Track:
    """Times in updates are on the clock of whatever moves the entity, and `now` is on the client's.

    What is shown is the moment `now - lag`. So the lag holds both the difference of the two clocks and the
    delay, and the clocks need not be synchronised.
    """

    __slots__ = ("_has_moved", "_lag", "_lag_at", "_samples", "_stamp", "_wanted_lag")

    def __init__(self, now: float, stamp: int, position: Point, heading: float, jumps: int) -> None:
        self._samples = deque([_Sample(0.0, position, heading, jumps)], _MAX_SAMPLES)
        self._stamp, self._has_moved = stamp, False
        self._lag = self._wanted_lag = self._lag_at = now

    def add(self, now: float, stamp: int, moving: int, position: Point, heading: float, jumps: int) -> None:
        """Take an update. `stamp` is its time and `moving` the time since the entity rested, both in ms."""
        samples, shown, elapsed = self._samples, self._shown(now), (stamp - self._stamp) % TIME_WRAP
        last, self._stamp = samples[-1], stamp
        if not elapsed and (position, heading, jumps) == last[1:]:
            return
        while len(samples) > 1 and samples[1].time <= shown:
            samples.popleft()
        time = last.time + elapsed / 1000
        start = time - min(moving / 1000, MAX_DELAY)
        has_rested = start > last.time + 0.002  # more than rounding
        if has_rested:
            samples.append(last._replace(time=start))
        needed = now - samples[-1].time  # with less lag than this, the update would have come too late
        if shown >= last.time and (has_rested or not self._has_moved):
            # It is shown at rest, so the lag can change at once.
            lag = wanted = min(max(self._wanted_lag, needed + _START_MARGINS[0]), needed + _START_MARGINS[1])
        else:
            lag, wanted = max(now - shown, needed), max(needed + _MARGIN, self._wanted_lag - _DECAY)
        most = now - time + MAX_DELAY
        self._lag, self._wanted_lag, self._lag_at = min(lag, most), min(wanted, most), now
        samples.append(_Sample(time, position, heading, jumps))
        self._has_moved = True

    def pose(self, now: float) -> tuple[Point, float]:
        """The position and the heading."""
        a, b, share = self._span(now)
        if not share:
            return a.position, a.heading
        (x, y, z), (i, j, k) = a.position, b.position
        turn = (b.heading - a.heading + 180) % 360 - 180
        return (x + (i - x) * share, y + (j - y) * share, z + (k - z) * share), (
            a.heading + turn * share
        ) % 360

    def velocity(self, now: float) -> Point:
        a, b, _ = self._span(now)
        if a is b:
            return 0.0, 0.0, 0.0
        (x, y, z), (i, j, k), seconds = a.position, b.position, b.time - a.time
        return (i - x) / seconds, (j - y) / seconds, (k - z) / seconds

    def _shown(self, now: float) -> float:
        change = _SLEW * (now - self._lag_at)
        return now - min(max(self._wanted_lag, self._lag - change), self._lag + change)

    def _span(self, now: float) -> tuple[_Sample, _Sample, float]:
        """The samples around the moment shown, and how far it is between them; one twice if it stands."""
        shown, before = self._shown(now), self._samples[0]
        for after in self._samples:
            if after.time > shown:
                if after is before or after.jumps != before.jumps:
                    break
                return before, after, (shown - before.time) / (after.time - before.time)
            before = after
        return before, before, 0.0
