"""The library's numba pipelines, and numba in unusual states."""

import os
import subprocess
import sys

import numba
import numpy as np
import pytest
from numba import types

from voxelecs.jit import cache
from voxelecs.jit.decorators import Entry

KERNELS = """
from numba import types
from voxelecs.jit.decorators import entry, inline

@inline
def doubled(x):
    return 2 * x

@entry(types.int64)
def answer(x):
    return doubled(x)
"""


@pytest.fixture
def python(tmp_path):
    (tmp_path / "kernels.py").write_text(KERNELS)

    def run(code, before=""):
        environment = {**os.environ, "NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        command = [sys.executable, "-c", f"{before}\nfrom kernels import *\n{code}"]
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True).split()

    return run


def indexing(cells, flags, i):
    cells[i, -1] += cells[np.uint8(1), i]
    cells[-1, 0] = 2.9
    row = cells[i]
    flags[-i] = row[-2] > max(i, 3)
    copy = np.empty(2, np.int16)
    for n in range(2):
        copy[n] = row[n] + flags[n]
    return copy


def test_the_librarys_pipeline_indexes_and_counts_references_as_numba_does(monkeypatch):
    monkeypatch.setattr(cache._Slot, "in_cache", None)
    kernel = Entry(indexing, (types.int16[:, :], types.boolean[::1], types.int64), True)
    typing = types.Function.get_call_type
    for i in (-2, 0, 2):
        ours, plain = ([np.arange(24, dtype=np.int16).reshape(4, 6).T[::2], np.zeros(3, bool)] for _ in "12")
        references = sys.getrefcount(ours[0])
        assert kernel(*ours, i).tolist() == indexing(*plain, i).tolist()
        assert [each.tolist() for each in ours] == [each.tolist() for each in plain]
        remaining = sys.getrefcount(ours[0])
        assert remaining == references
    assert types.Function.get_call_type is typing  # a game's own numba code is left alone


def is_nan(x):
    return x != x


def test_a_kernel_that_a_games_fastmath_function_needs_first_is_exact(monkeypatch):
    """The noise functions compile their kernels while numba types the caller."""
    monkeypatch.setattr(cache._Slot, "in_cache", None)
    kernel = Entry(is_nan, (types.float64,), True)

    def noise(): ...

    @numba.extending.overload(noise)
    def compile_kernel():
        kernel.warm_up()
        return lambda: None

    numba.njit(fastmath=True)(lambda: noise())()
    assert kernel(np.nan)


def test_loading_imports_little_and_a_truncated_cache_is_compiled_again(python, tmp_path):
    use = "print(answer.is_cold, answer.load(), answer(21), 'numba.np.linalg' in sys.modules)"
    assert python(use, "import sys") == ["True", "False", "42", "True"]
    assert python(use, "import sys") == ["False", "True", "42", "False"]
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
