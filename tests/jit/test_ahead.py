"""Compiling many kernels at once: in child processes, with progress, and behind a window."""

import importlib
import itertools
import os
import signal
import subprocess
import sys
import threading

import pytest

from voxelecs.jit import estimates
from voxelecs.jit.ahead import compile_ahead

pytestmark = pytest.mark.timeout(90)

KERNELS = """
import os, subprocess, sys, time
from numba import types
from voxelecs.jit import ahead
from voxelecs.jit.decorators import entry, inline

ahead._SECONDS_A_CHILD = 0.01
children, popen = [], subprocess.Popen
subprocess.Popen = lambda *args, **options: children.append(popen(*args, **options)) or children[-1]

@inline
def doubled(x):
    return 2 * x

@entry(types.int64)
def answer(x):
    return doubled(x)

@entry(types.int64)
def other(x):
    return x + 1

def report():
    from_cache = sum(len(kernel.warm_up().stats.cache_hits) for kernel in (answer, other))
    print(answer(21), other(1), from_cache, len(children), None not in [child.poll() for child in children])

if sys.argv[0] == "-c" and len(sys.argv) > 1:  # in a child
    exec(os.environ["IN_CHILD"])
"""
BOTH = 'ahead.compile_ahead({"both": [answer, other]}, cores)\nreport()'
NO_CACHE = "from voxelecs.jit import cache; cache._Slot.in_cache = None"


@pytest.fixture
def start(tmp_path):
    """Starts a program that has the kernels, and an empty cache."""
    (tmp_path / "kernels.py").write_text(KERNELS)
    started = []

    def start(code, in_child="", **variables):
        environment = {**os.environ, "NUMBA_CACHE_DIR": str(tmp_path / "cache"), "IN_CHILD": in_child}
        command = [sys.executable, "-u", "-c", f"from kernels import *\n{code}"]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        started.append(subprocess.Popen(command, cwd=tmp_path, env=environment | variables, **pipes))
        return started[-1]

    yield start
    for program in started:
        with program:
            program.kill()


def output(program):
    printed, errors = program.communicate(timeout=60)
    assert program.returncode == 0, errors
    return printed.splitlines()[-1]


def test_a_child_compiles_its_share_and_has_ended(start):
    assert output(start(f"cores = 2\n{BOTH}")) == "42 2 1 1 True"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("before", "in_child", "children"),
    [
        ("cores = 1", "", 0),
        ("cores = 2; sys.executable = '/games/island'", "", 0),
        (f"cores = 2; {NO_CACHE}", "", 0),
        ("cores = 2", "os._exit(3)", 1),
        ("cores = 2", NO_CACHE, 1),
    ],
    ids=["one core", "no Python", "no cache", "a child that dies", "a child that cannot write"],
)
def test_what_no_child_can_compile_is_compiled_here(start, before, in_child, children):
    assert output(start(f"{before}\n{BOTH}", in_child)) == f"42 2 0 {children} True"


def test_progress_rises_on_the_calling_thread_during_one_long_job():
    calls, enough = [], threading.Event()

    def progress(fraction, what):
        calls.append((fraction, what, threading.current_thread()))
        if len(calls) == 4:
            enough.set()

    compile_ahead({}, 2, [("a long job", lambda: enough.wait(60))], progress)
    fractions = [call[0] for call in calls]
    assert len(calls) >= 4
    assert fractions == sorted(set(fractions))
    assert 0 < fractions[0] < fractions[-1] < 1
    assert {call[1:] for call in calls} == {("a long job", threading.current_thread())}


def test_the_fraction_is_that_of_the_time_and_a_worse_estimate_only_slows_it(monkeypatch):
    now = 0
    monkeypatch.setattr(estimates, "time", type("Clock", (), {"perf_counter": lambda: now}))
    fraction = estimates.SteadyProgress()
    for now in range(1, 6):
        assert fraction.advance(10 - now) == pytest.approx(now / 10)
    later = [0.5]
    for now in range(6, 55):
        later.append(fraction.advance(55 - now))
    assert all(0 < after - before < 0.02 for before, after in itertools.pairwise(later))
    assert later[-1] > 0.98


def test_an_error_in_the_games_code_is_raised_in_the_caller():
    with pytest.raises(ZeroDivisionError):
        compile_ahead({}, 2, [("a bad job", lambda: 1 / 0)])


def test_a_module_that_is_being_imported_or_reloaded_compiles_its_kernels_on_that_thread(
    tmp_path, monkeypatch
):
    """On another, numba would wait for the module's import lock."""
    (tmp_path / "early_game.py").write_text("""
import threading
from voxelecs.jit.ahead import compile_ahead

threads = []
compile_ahead({}, 2, [("its own", lambda: threads.append(threading.current_thread()))])
""")
    monkeypatch.syspath_prepend(tmp_path)
    game = importlib.import_module("early_game")
    assert game.threads == [threading.current_thread()]
    assert importlib.reload(game).threads == [threading.current_thread()]


@pytest.mark.slow
def test_a_child_imports_nothing_from_the_current_folder(start, tmp_path):
    (tmp_path / "downloads").mkdir()
    (tmp_path / "downloads" / "queue.py").write_text("raise SystemExit")
    elsewhere = "sys.path[0] = os.getcwd(); os.chdir('downloads')"
    assert output(start(f"{elsewhere}; cores = 2\n{BOTH}")) == "42 2 1 1 True"


# The child never finishes, so the program is still waiting for it when it is stopped.
WAITING = """
try:
    ahead.compile_ahead({"both": [answer, other]}, 2, progress=lambda *_: other.is_loaded and print("alone"))
finally:
    print(len(children), all(child.poll() is not None for child in children))
"""
WINDOW = """
from panda3d.core import load_prc_file_data
load_prc_file_data("", "load-display p3tinydisplay\\naudio-library-name null\\nwindow-title compiling")
from direct.showbase.ShowBase import ShowBase
base = ShowBase()
base.pipe.ref()  # or at exit the software renderer's window uses the X display after it has been freed
base.task_mgr.add(lambda task: os._exit(5))
"""


def wait_for(program, line):
    assert any(printed == f"{line}\n" for printed in program.stdout), program.stderr.read()


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="one process cannot send Ctrl-C to another")
def test_ctrl_c_ends_the_wait_and_the_child(start):
    handler = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
    program = start(handler + WAITING, "time.sleep(600)")
    wait_for(program, "alone")
    program.send_signal(signal.SIGINT)
    wait_for(program, "1 True")
    assert program.stderr.read().endswith("KeyboardInterrupt\n")


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="it needs a named pipe")
def test_a_child_ends_with_a_game_that_is_killed(start, tmp_path):
    os.mkfifo(tmp_path / "held")
    program = start(WAITING, "held = open('held', 'w'); time.sleep(600)")
    with open(tmp_path / "held") as held:
        program.kill()
        assert held.read() == ""  # which returns only once the child has gone


@pytest.mark.slow
def test_closing_the_window_ends_the_wait_and_the_child_and_runs_no_task(start, x_display):
    close = """
from panda3d.core import WindowProperties
base.win.request_properties(WindowProperties(open=False))
base.exitFunc = lambda: print("leaving")
"""
    program = start(WINDOW + close + WAITING, "time.sleep(600)", DISPLAY=x_display)
    assert program.stdout.read().splitlines()[-2:] == ["leaving", "1 True"]
    assert program.wait() == 0


@pytest.mark.slow
def test_a_window_is_resized_in_the_middle_of_one_kernels_compiling(start, x_display):
    stuck = """
from numba.extending import overload
from voxelecs import kernel
from voxelecs.jit.user_kernels import compile_kernel

def slow(): ...

@overload(slow)
def compile_slowly():
    print("compiling")
    while base.win.get_x_size() != 321:
        time.sleep(0.01)
    return lambda: None

frames = base.clock.frame_count
compile_kernel(kernel(lambda: slow()), ())
print("compiled", base.win.is_active(), frames == base.clock.frame_count)
"""
    program = start(WINDOW + stuck, DISPLAY=x_display)
    wait_for(program, "compiling")
    resize = ["xdotool", "search", "--name", "compiling", "windowsize", "321", "200"]
    subprocess.run(resize, env={**os.environ, "DISPLAY": x_display}, check=True)
    assert output(program) == "compiled True True"
