"""The kernel cache, and compiling in other processes, on a small package of their own."""

import os
import subprocess
import sys

import pytest

from voxelecs.jit import cache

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


def test_the_stamp_follows_what_a_module_imports_and_nothing_else(tmp_path, monkeypatch):
    sources = {
        "top": "from voxelecs.middle import f",
        "middle": "from voxelecs import (\n low,\n)",
        "low": "N = 1",
    }
    monkeypatch.setattr(cache, "_PACKAGE", tmp_path)

    def stamp(**changed):
        for name, source in {**sources, "other": "", **changed}.items():
            (tmp_path / f"{name}.py").write_text(source)
        cache._read.cache_clear()
        return cache.source_stamp("voxelecs.top")

    try:
        assert stamp() == stamp(other="x = 2") != stamp(low="N = 2")
    finally:
        cache._read.cache_clear()
