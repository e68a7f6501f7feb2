"""Ends processes that have a world open in many ways, and prints as JSON what each save then holds."""

import asyncio
import ctypes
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

WINDOWS = sys.platform == "win32"
CHILDREN = multiprocessing.get_context("spawn" if WINDOWS else "fork")
END = signal.SIGBREAK if WINDOWS else signal.SIGTERM  # Windows has no SIGTERM that a process can handle
CTRL_BREAK_EVENT, CTRL_CLOSE_EVENT = 1, 2
PAIR = [(0, 0, 5), (100, 0, 5)]  # one edit, in two chunks


def opened(path, **options):
    return VoxelWorld(Flat(), chunk_size=16, path=path, light=False, **options)


def started(path):
    world = opened(path)
    world[0, 0, 0] = "brick"
    return world


def terminate(number=END):
    if WINDOWS:
        console_event(CTRL_BREAK_EVENT)
    else:
        os.kill(os.getpid(), number)
    run_on()


def run_on():
    for _ in range(3000):
        time.sleep(0.01)


def console_event(event):
    """As Windows delivers one: on a new thread. Once a closing has been handled, it kills the process."""

    def deliver():
        start = ctypes.cast(ctypes.WinDLL("kernelbase").CtrlRoutine, ctypes.c_void_p)
        thread = kernel.CreateThread(None, ctypes.c_size_t(0), start, ctypes.c_void_p(event), 0, None)
        kernel.WaitForSingleObject(ctypes.c_void_p(thread), 60_000)
        if event == CTRL_CLOSE_EVENT:
            os._exit(99)

    kernel = ctypes.WinDLL("kernel32")
    threading.Thread(target=deliver, daemon=True).start()


def console_closed(path):
    started(path)
    console_event(CTRL_CLOSE_EVENT)
    run_on()


def console_closed_while_waiting_in_a_batch(path):
    world = started(path)
    with world.batch():
        world[PAIR[0]] = "log"
        threading.Timer(0.2, console_event, [CTRL_CLOSE_EVENT]).start()
        threading.Event().wait(60)


def ctrl_break_while_waiting(path):
    started(path)
    threading.Timer(0.2, console_event, [CTRL_BREAK_EVENT]).start()
    threading.Event().wait(60)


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
    world.changes.written.connect(lambda write: signal.raise_signal(END))
    world.set_many(PAIR, "log")
    time.sleep(30)


def terminated_in_a_tick(path):
    world = opened(path)
    world.call_soon(lambda: (signal.raise_signal(END), world.set_many([(0, 0, 0)], "brick")))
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

    def __enter__(self):
        signal.getsignal(signal.SIGTERM)(signal.SIGTERM, None)  # as if a worker had received it

    def __exit__(self, *exception):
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


def returns_while_a_thread_is_in_a_batch(path):
    def build():
        with opened(path) as world, world.batch():
            world[0, 0, 0] = "log"
            has_begun.set()
            threading.main_thread().join()
            world[0, 0, 0] = "brick"

    has_begun = threading.Event()
    threading.Thread(target=build).start()
    has_begun.wait()


def outlived_by_a_thread_that_waits_for_a_daemon(path):
    def serve():
        world = opened(path)
        is_open.set()
        threading.main_thread().join()
        world[0, 0, 0] = "brick"
        is_done.set()
        time.sleep(30)

    is_open, is_done = threading.Event(), threading.Event()
    threading.Thread(target=serve, daemon=True).start()
    threading.Thread(target=is_done.wait).start()
    is_open.wait()


def in_thread(prepare, path):
    """Call a function with a new world on another thread, which then sleeps."""

    def serve():
        prepare(opened(path))
        is_prepared.set()
        time.sleep(30)

    is_prepared = threading.Event()
    threading.Thread(target=serve, daemon=True).start()
    is_prepared.wait()


def hung_up_while_only_another_thread_has_a_save(path):
    in_thread(lambda world: world.set_many([(0, 0, 0)], "brick"), path)
    opened(None)
    terminate(signal.SIGHUP)


def terminated_with_a_saving_handler_on_another_thread(path):
    def prepare(world):
        world.changes.saving.connect(lambda _: world.set_many([(0, 0, 0)], "brick"))

    opened(f"{path}.main")
    in_thread(prepare, path)
    terminate()


def terminated_while_another_thread_closes_slowly(path):
    def slow_write(*arguments):
        is_writing.set()
        time.sleep(0.3)
        write(*arguments)

    is_writing, write = threading.Event(), store.Store.write
    handler_world = opened(f"{path}.main")
    exits._open.pop(handler_world.chunks.context)  # so that only the other world's save takes time
    exits._PAUSE_SECONDS, store.Store.write = 0.01, slow_write
    threading.Thread(target=lambda: started(path).close(), daemon=True).start()
    is_writing.wait()
    terminate()


def terminated_after_another_worlds_save_raises(path):
    opened(f"{path}.first").chunks.context.editor.save_now = lambda: 1 / 0
    terminated(path)


def closed_by_a_late_exit_hook(path):
    world = started(path)
    exits._save_at_exit()
    world.close()


def exits_from_its_own_handler(path):
    signal.signal(END, lambda *_: sys.exit(7))
    terminated_in_a_batch(path)


def terminated_in_a_slow_rule():
    """What the voxel holds when the world is next opened, and once its rule has had time to run."""

    def with_rule(rule):
        world = opened("rule")
        world.add_viewer((0, 0, 0), 1, meshes=False)
        world.rules.on_tick("brick", lambda *voxel: (world.set_many([voxel], "log"), rule()))
        world.settle()
        return world

    def child():
        interrupts.STUCK_SECONDS = 0.01
        world = with_rule(terminate)
        world[0, 0, 0] = "brick"
        world.rules.schedule((0, 0, 0))
        world.save().result()
        play(world)

    def play(world):
        for _ in range(3):
            tick(0.05)
            world.settle()

    process = CHILDREN.Process(target=child)
    process.start()
    process.join()
    with with_rule(int) as world:
        before = world[0, 0, 0]
        play(world)
        return [process.exitcode, world.blocks.name(before), world.blocks.name(world[0, 0, 0])]


def outcome(scene, folder=Path()):
    path = folder / scene.__name__
    child = CHILDREN.Process(target=scene, args=(path,))
    child.start()
    child.join()
    with opened(path) as world:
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
            child = CHILDREN.Process(target=time.sleep, args=(30,))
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


def all_by_fork():
    opened(None).close()
    scenes = [returns, raises, terminated, hung_up, terminated_in_a_batch, terminated_in_an_edit]
    scenes += [terminated_in_a_tick, terminated_while_another_thread_edits, exits_from_its_own_handler]
    scenes += [terminated_as_it_forks, closed_by_a_late_exit_hook, outlived_by_a_thread]
    scenes += [terminated_while_stuck, terminated_after_asyncio_has_had_the_signal]
    scenes += [returns_while_a_thread_is_in_a_batch, outlived_by_a_thread_that_waits_for_a_daemon]
    scenes += [hung_up_while_only_another_thread_has_a_save, terminated_after_another_worlds_save_raises]
    scenes += [terminated_with_a_saving_handler_on_another_thread]
    scenes += [terminated_while_another_thread_closes_slowly]
    return (
        {scene.__name__: outcome(scene) for scene in scenes}
        | {"handlers": handlers(), "fork": fork(), "early": early_ends()}
        | {"rule": terminated_in_a_slow_rule()}
    )


if __name__ == "__main__":
    print(json.dumps(all_by_fork()))
