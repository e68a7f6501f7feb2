import pytest

from tests.support.pools import Gate
from voxelecs.jobs import ThreadPoolManager


@pytest.fixture
def make_pool():
    pools = []

    def make(*arguments, **options):
        pools.append(ThreadPoolManager(*arguments, **options))
        return pools[-1]

    yield make
    for pool in pools:
        pool.close()


@pytest.fixture
def gate(make_pool):
    """A gate that opens before the pools close, so that a failed test does not wait for it."""
    gate = Gate()
    yield gate
    gate.open()
