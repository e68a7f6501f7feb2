"""Ends processes that have a world open in many ways, and prints as JSON what each save then holds."""

import asyncio
import gc
import json
import multiprocessing
import os
import signal
import sys
import threading
import time
from pathlib import Path

from voxelecs import Flat, VoxelError, VoxelWorld, interrupts, tick
from voxelecs.testing import ManualPool
from voxelecs.voxels.saving import store
from voxelecs.world import exits

FORK = multiprocessing.get_context("fork")
PAIR = [(0, 0, 5), (100, 0, 5)]  # one edit, in two chunks


def opened(path, **options):
    return VoxelWorld(Flat(), chunk_size=16, path=path, light=False, **options)


def started(path):
    world = opened(path)
    world[0, 0, 0] = "brick"
    return world


def terminate(number=signal.SIGTERM):
    os.kill(os.getpid(), number)
    time.sleep(30)


def returns(path):
    started(path)


def raises(path):
    started(path)
    sys.stderr = None
    sys.exit(1)


def terminated(path):
    started(path)
    terminate()


def hung_up(path):
    started(path)
    terminate(signal.SIGHUP)


def terminated_in_a_batch(path):
    world = started(path)
    with world.batch():
        world[PAIR[0]] = "log"
        terminate()


def terminated_in_an_edit(path):
    world = started(path)
    world.changes.written.connect(lambda write: signal.raise_signal(signal.SIGTERM))
    world.set_many(PAIR, "log")
    time.sleep(30)


def terminated_in_a_tick(path):
    world = opened(path)
    world.call_soon(lambda: (signal.raise_signal(signal.SIGTERM), world.set_many([(0, 0, 0)], "brick")))
    tick(0)
    time.sleep(30)


def terminated_while_another_thread_edits(path):
    def serve():
        world = started(path)
        is_serving.set()
        while True:
            with world.batch():
                world.set_many(PAIR, "log")
                world.set_many(PAIR, "air")

    is_serving = threading.Event()
    opened(f"{path}.main")  # only the main thread can set the handler
    threading.Thread(target=serve, daemon=True).start()
    is_serving.wait()
    terminate()


def terminated_as_it_forks(path):
    started(path)
    store._stores.add(signaller := Signaller())  # it is taken with the saves' locks
    os.fork() or os._exit(0)
    time.sleep(30 * bool(signaller))


class Signaller:
    def __init__(self):
        self.lock = self

    def acquire(self):
        signal.getsignal(signal.SIGTERM)(signal.SIGTERM, None)  # as if a worker had received it

    def release(self):
        pass


def terminated_while_stuck(path):
    world = started(path)
    interrupts.STUCK_SECONDS = 0.01
    world.call_soon(terminate)
    world.call_soon(world.set_many, PAIR, "log")
    tick(0)


def terminated_after_asyncio_has_had_the_signal(path):
    async def serve():
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, print)

    world = opened(path)
    asyncio.run(serve())
    world[0, 0, 0] = "brick"
    terminate()


def outlived_by_a_thread(path):
    threading.Thread(target=lambda: (threading.main_thread().join(), started(path))).start()


def closed_by_a_late_exit_hook(path):
    world = started(path)
    exits._save_at_exit()
    world.close()


def exits_from_its_own_handler(path):
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(7))
    terminated_in_a_batch(path)


def outcome(scene):
    child = FORK.Process(target=scene, args=(scene.__name__,))
    child.start()
    child.join()
    with opened(scene.__name__) as world:
        finished, *unfinished = (world.blocks.name(world[voxel]) for voxel in [(0, 0, 0), *PAIR])
    return {"exit": child.exitcode, "finished": finished, "unfinished": unfinished}


def sigterm_handler():
    return {signal.SIG_DFL: "default", signal.SIG_IGN: "kept"}.get(signal.getsignal(signal.SIGTERM), "ours")


def handlers():
    found = {}
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    with opened("handlers"):
        found["ignored"] = sigterm_handler()
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    with opened(None):
        found["no path"] = sigterm_handler()
        with opened("handlers"):
            opened("more handlers").close()
            found["open"] = sigterm_handler()
        found["closed"] = sigterm_handler()
    return found


def in_forked_child(world, saving):
    calls = {
        "read": lambda: world[0, 0, 0],
        "write": lambda: world.__setitem__((0, 0, 0), "dirt"),
        "save": world.save,
        "backup": lambda: world.saves.backup("copy"),
        "note": lambda: world.notes.get("a"),
        "settle": world.settle,
        "undo": world.undo,
        "result": saving.result,
        "open": lambda: opened("fork"),
    }
    found = {"refusals": {}, "sigterm": sigterm_handler()}
    for name, call in calls.items():
        try:
            call()
        except VoxelError as error:
            found["refusals"][name] = str(error)
    world.close()
    with opened("the child's own") as own:
        own[0, 0, 0] = "lamp"
        own.add_viewer((0, 0, 0), 1, meshes=False)
        own.settle()
        found["own world"] = own.blocks.name(own.peek(0, 0, 0))
    Path("child.json").write_text(json.dumps(found))


def early_ends():
    """Children that are terminated at once, and one that leaves a large batch. Their exit codes."""
    codes = set()
    with started("early") as world:
        for count in range(40):
            child = FORK.Process(target=time.sleep, args=(30,))
            child.start()
            time.sleep(count / 20_000)
            child.terminate()
            child.join(10)
            codes.add(child.exitcode)
            child.kill()
        with world.batch():
            world[0:480, 0:480, 9] = "log"
            process = os.fork()
        if not process:
            time.sleep(0.1)
            os._exit(0)
        codes.add(os.waitpid(process, 0)[1])
    return sorted(codes, key=str)


def fork():
    def files():
        return [(status.st_size, status.st_mtime_ns) for status in map(os.stat, ("fork", "fork-journal"))]

    world = opened("fork", pool=ManualPool())
    world[0, 0, 0] = "brick"
    world.save().result()
    world[1, 0, 0] = "log"
    saving, before = world.save(), files()
    world[2, 0, 0] = "sand"
    if (child := os.fork()) == 0:
        in_forked_child(world, saving)
        del world, saving
        gc.collect()
        sys.exit()  # with the exit hooks, and the freeing of every object
    os.waitpid(child, 0)
    found = json.loads(Path("child.json").read_text()) | {"files are as they were": files() == before}
    world.close()
    with opened("fork") as world:
        return found | {"reopened": [world.blocks.name(block) for block in world[0:3, 0, 0]]}


if __name__ == "__main__":
    opened(None).close()
    scenes = [returns, raises, terminated, hung_up, terminated_in_a_batch, terminated_in_an_edit]
    scenes += [terminated_in_a_tick, terminated_while_another_thread_edits, exits_from_its_own_handler]
    scenes += [terminated_as_it_forks, closed_by_a_late_exit_hook, outlived_by_a_thread]
    scenes += [terminated_while_stuck, terminated_after_asyncio_has_had_the_signal]
    print(
        json.dumps(
            {scene.__name__: outcome(scene) for scene in scenes}
            | {"handlers": handlers(), "fork": fork(), "early": early_ends()}
        )
    )
