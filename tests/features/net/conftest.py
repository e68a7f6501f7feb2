import math

import pytest

from voxelecs.features.net import clock, joining


@pytest.fixture(autouse=True)
def no_real_time(monkeypatch):
    """Only the ticks' `dt` moves rates and timeouts on, and a join reads all that has come in one tick."""
    monkeypatch.setattr(clock, "monotonic", lambda: 0.0)
    monkeypatch.setattr(joining, "_SECONDS_A_TICK", math.inf)
