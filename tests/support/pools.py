"""Gates and clocks for testing pools without sleeping."""

import threading

# Only reached when a test is about to fail.
TIMEOUT = 30


class Gate:
    """A job that blocks until opened, and can be waited for until it has been entered."""

    def __init__(self):
        self._entered = threading.Semaphore(0)
        self._open = threading.Event()

    def __call__(self, value=None):
        self._entered.release()
        assert self._open.wait(TIMEOUT), "the gate was never opened"
        return value

    def wait_for(self, count=1):
        for _ in range(count):
            assert self._entered.acquire(timeout=TIMEOUT), "no job reached the gate"

    def open(self):
        self._open.set()


class Clock:
    """Time that passes only when a job says so."""

    def __init__(self):
        self.now = 0.0

    def __call__(self):
        return self.now

    def advance(self, seconds):
        self.now += seconds
