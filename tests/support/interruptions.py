"""Sends Ctrl-C into edits, undo, saves and ticks, and checks the world against a plain model each time.

    python -m tests.support.interruptions FOLDER SIGNALS [SEED]

That sends real signals, from another process, at random moments. The tests use `at_entry`.
"""

import _thread
import collections
import contextlib
import itertools
import os
import random
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

from tests.support.editing import PlainWorld, layers, names_in
from voxelecs import Blocks, ThreadPoolManager, VoxelWorld, tick
from voxelecs.voxels.saving.report import examine

LO, SIDE, AWAY = (-10, -10, -10), 20, (900, 0, 0)


def at_entry(number, operation):
    """Run an operation, with SIGINT at its nth function entry. False if it has fewer."""
    count = 0

    def trace(frame, event, argument):
        nonlocal count
        count += 1
        if count == number:
            sys.settrace(None)
            signal.raise_signal(signal.SIGINT)

    raised = []
    with finalizers_telling(raised.append):
        sys.settrace(trace)
        try:
            operation()
        except KeyboardInterrupt as error:
            raised.append(error)
        finally:
            sys.settrace(None)
    assert bool(raised) == (count >= number), "the interrupt was swallowed"
    return bool(raised)


def sweep(attempt):
    """Call `attempt` with each number until it says that there was no such entry. Returns how many it had."""
    return next(number for number in itertools.count(1) if not attempt(number)) - 1


@contextlib.contextmanager
def finalizers_telling(listener):
    """Python itself drops an interrupt that lands in a finalizer. The listener hears of those."""
    before = sys.unraisablehook
    sys.unraisablehook = lambda event: (listener if event.exc_type is KeyboardInterrupt else before)(event)
    try:
        yield
    finally:
        sys.unraisablehook = before


class Game:
    """A saved world, a copy that follows its records, and the plain model of both."""

    def __init__(self, path, seed, pool):
        self.path, self.pool, self.plain = path, pool, PlainWorld(LO, SIDE)
        self.rng = np.random.default_rng(seed)
        self.copy = self._world(None)
        self.open()

    def open(self):
        self.world = self._world(self.path)
        self.world.on_edit.connect(lambda record: self.copy.apply(record))
        self.viewer = self.world.add_viewer(AWAY, 1)

    def plan(self, count):
        """Returns a function that makes some random edits, and the model's state after them."""
        seed, before = self.rng.integers(2**32), self.plain.state()
        script, rng = Script(self.world), np.random.default_rng(seed)
        for _ in range(count):
            self.plain.edit(script, rng)
        after = self.plain.state()
        self.plain.restore(before)
        return script.play, after

    def holds(self, state):
        voxels, data = state
        box = self.plain.lo, self.plain.hi
        return np.array_equal(names_in(self.world, *box), voxels) and self.world.data.within(*box) == data

    def expect_either(self, after):
        """The world must be as the model is, or wholly as `after`. Returns whether it has changed."""
        if self.holds(self.plain.state()):
            return False
        self.plain.restore(after)
        self.plain.check(self.world)
        return True

    def check(self):
        """It must settle, with every chunk shown, and each edit must have been passed on."""
        self.world.settle(timeout=60)
        assert not self.world.debug_info(quick=True)["phases"].get("FAILED")
        self.plain.check(self.world)
        self.plain.check(self.copy)

    def reopen(self):
        self.world.settle(timeout=60)
        self.world.close()
        self.open()

    def _world(self, path):
        blocks = Blocks.default()
        return VoxelWorld(
            layers(blocks), blocks=blocks, chunk_size=16, path=path, pool=self.pool, light=False
        )


class Script:
    """Takes the place of a world, and notes the model's edits to make them later."""

    def __init__(self, world):
        self.blocks, self.edit, self.data = world.blocks, self, DataScript(self)
        self.world, self.calls = world, []

    def __setitem__(self, key, value):
        self.calls.append(lambda: self.world.__setitem__(key, value))

    def set_many(self, *arguments):
        self.calls.append(lambda: self.world.set_many(*arguments))

    def sphere(self, *arguments):
        self.calls.append(lambda: self.world.edit.sphere(*arguments))

    def play(self):
        if len(self.calls) == 1:
            self.calls[0]()
            return
        with self.world.batch():
            self.calls[0]()
            with self.world.batch():
                for call in self.calls[1:]:
                    call()


class DataScript:
    def __init__(self, script):
        self._script = script

    def __setitem__(self, key, value):
        self._script.calls.append(lambda: self._script.world.data.__setitem__(key, value))

    def __delitem__(self, key):
        self._script.calls.append(lambda: self._script.world.data.__delitem__(key))


SENDER = """
import os, signal, sys, time
for line in sys.stdin:
    time.sleep(float(line))
    os.kill(os.getppid(), signal.SIGINT)
"""


@contextlib.contextmanager
def signaller():
    """Gives a function that has SIGINT sent after so many seconds. On Windows, Ctrl-C comes from a thread."""
    if sys.platform == "win32":
        yield lambda delay: _thread.start_new_thread(
            lambda: (time.sleep(delay), signal.raise_signal(signal.SIGINT)), ()
        )
    else:
        with subprocess.Popen([sys.executable, "-c", SENDER], stdin=subprocess.PIPE) as sender:
            yield lambda delay: os.write(sender.stdin.fileno(), f"{delay}\n".encode())


def play_until_interrupted(game, rng, states):
    """`states` is what the world may be at any moment: before the operation under way, or after it."""
    while True:
        before = game.plain.state()
        match rng.randrange(8):
            case 0 | 1 | 2 | 3:
                edit, after = game.plan(rng.choice((1, 1, 3)))
                states[:] = before, after
                game.world.history.clear()
                edit()
                if rng.random() < 0.3:
                    game.world.undo()
                    game.world.redo()
                game.plain.restore(after)
                states[:] = [after]
            case 4:
                saved = game.world.save()
                if rng.random() < 0.3:
                    saved.result()
            case 5:
                game.viewer.position = rng.choice(((0, 0, 0), AWAY))
                if rng.random() < 0.5:
                    game.world.settle()
            case _:
                tick(0)


def run(folder, signals, seed=0):
    signal.signal(signal.SIGINT, signal.default_int_handler)
    rng, tally = random.Random(seed), collections.Counter()
    game = Game(Path(folder, "signals.db"), seed, ThreadPoolManager(1))
    for _ in range(40):  # so that no kernel is still to be compiled
        game.plain.edit(game.world, game.rng)
    game.check()
    with signaller() as signal_after:

        def send(lost=None):
            signal_after(rng.uniform(0.001, 0.03))

        for count in range(signals):
            states = [game.plain.state()]
            with finalizers_telling(send), contextlib.suppress(KeyboardInterrupt):
                send()
                play_until_interrupted(game, rng, states)
            game.plain.restore(states[0])
            tally.update(signals=1, finished_first=game.expect_either(states[-1]))
            game.check()
            if count % 10 == 0:
                game.reopen()
                game.check()
    game.world.close()
    assert examine(game.path).problems == []
    return tally


if __name__ == "__main__":
    print(dict(run(sys.argv[1], *map(int, sys.argv[2:]))))
