"""Compiling in other processes, and with numba in unusual states."""

import os
import subprocess
import sys

import pytest

KERNELS = """
from numba import types
from voxelecs.jit.decorators import entry, inline

@inline
def doubled(x):
    return 2 * x

@entry(types.int64)
def answer(x):
    return doubled(x)

def warm_up():
    answer.warm_up()
"""


@pytest.fixture
def python(tmp_path):
    (tmp_path / "kernels.py").write_text(KERNELS)

    def run(code, before=""):
        environment = {**os.environ, "NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        command = [sys.executable, "-c", f"{before}\nfrom kernels import *\n{code}"]
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True).split()

    return run


def test_a_child_fills_the_cache_and_a_truncated_cache_is_compiled_again(python, tmp_path):
    ahead = """
from voxelecs.jit.ahead import compiling_ahead
print(answer.is_cold)
with compiling_ahead(warm_up, answer, cores=2) as compiled:
    compiled()
print(answer.is_cold, answer(21), len(answer.warm_up().stats.cache_hits))
"""
    assert python(ahead) == ["True", "False", "42", "1"]
    for file in (tmp_path / "cache").rglob("*.nbc"):
        file.write_bytes(file.read_bytes()[:50])
    assert python("print(answer(4), len(answer.warm_up().stats.cache_hits))") == ["8", "0"]


def test_kernels_still_compile_if_numbas_internals_have_moved(python):
    broken = "import sys; sys.modules['voxelecs.jit.compiling'] = None"
    assert python(
        "from voxelecs.jit import decorators; print(answer(5), decorators._LINKED_ONLY)", broken
    ) == [
        "10",
        "{}",
    ]


def test_disabling_the_jit_is_refused_with_the_reason(python, capfd):
    with pytest.raises(subprocess.CalledProcessError):
        python("", "import os; os.environ['NUMBA_DISABLE_JIT'] = '1'; from voxelecs import VoxelWorld")
    assert "NUMBA_DISABLE_JIT set: its kernels use SIMD" in capfd.readouterr().err.splitlines()[-1]


def test_ctrl_c_inside_numba_leaves_it_able_to_compile(python):
    result = python("""
import signal, sys
signal.signal(signal.SIGINT, signal.default_int_handler)

def interrupt(frame, event, argument):
    if frame.f_code.co_name == "stream_list":  # a generator that numba keeps for good
        sys.settrace(None)
        signal.raise_signal(signal.SIGINT)

sys.settrace(interrupt)
try:
    answer(1)
except KeyboardInterrupt:
    print("interrupted", answer(21))
""")
    assert result == ["interrupted", "42"]
