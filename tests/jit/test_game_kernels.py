"""A game's kernel comes from the cache only while its code and the values that it freezes are the same."""

import logging
import subprocess
import sys
import textwrap
import traceback
import types

import numba
import numpy as np
import pytest

from voxelecs.jit import cache_files
from voxelecs.jit.fingerprint import Uncacheable, fingerprint

HEADER = "import enum, math, random, types, typing, numba, numpy as np\nfrom voxelecs import kernel, noise\n"


@pytest.fixture
def start(tmp_path, monkeypatch):
    """Runs a game's script, as a new process would, and returns its module."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))

    def run(source, name="game"):
        path, module = tmp_path / "game.py", types.ModuleType(name)
        path.write_text(HEADER + textwrap.dedent(source))
        monkeypatch.setitem(sys.modules, name, module)
        exec(compile(path.read_text(), path, "exec"), vars(module))
        return module

    return run


def outcome(kernel, *arguments):
    return kernel(*arguments), bool(kernel.stats.cache_hits)


# Each is a script, and two fillings of its `@@` that make different kernels.
CHANGES = {
    "a constant": ("f = kernel(lambda: @@)", "1", "2"),
    "an operator": ("f = kernel(lambda x: x @@ 2)", "+", "-"),
    "a global": ("N = @@\nf = kernel(lambda: N)", "1", "2"),
    "a global's type": ("N = @@\nf = kernel(lambda: N)", "1", "1.0"),
    "a numpy scalar's type": ("N = np.@@(1)\nf = kernel(lambda: N)", "int8", "uint8"),
    "the sign of zero": ("N = @@\nf = kernel(lambda: N)", "0.0", "-0.0"),
    "a nested tuple": ("N = (1, (2, @@))\nf = kernel(lambda: N)", "3", "4"),
    "the middle of an array": ("A = np.zeros(9999)\nA[5000] = @@\nf = kernel(lambda: A)", "1", "2"),
    "an array's shape": ("A = np.zeros(@@)\nf = kernel(lambda: A)", "(2, 3)", "(3, 2)"),
    "an enclosing variable": ("f = (lambda n: kernel(lambda: n))(@@)", "1", "2"),
    "a default": ("f = kernel(lambda n=@@: n)", "1", "2"),
    "a keyword's name": ("g = kernel(lambda a=0, b=0: a)\nf = kernel(lambda: g(@@=1))", "a", "b"),
    "a helper's code": ("g = kernel(lambda: @@)\nf = kernel(lambda: g())", "1", "2"),
    "a bare helper's global": ("N = @@\ng = numba.njit(lambda: N)\nf = kernel(lambda: g())", "1", "2"),
    "a helper's options": (
        "g = numba.njit(fastmath=@@)(lambda: 1)\nf = kernel(lambda: g())",
        "True",
        "False",
    ),
    "a global in an inner function": ("N = @@\nf = kernel(lambda: (lambda: N)())", "1", "2"),
    "a module's attribute": ("m = types.ModuleType('m')\nm.N = @@\nf = kernel(lambda: m.N)", "1", "2"),
    "an enum's member": ("E = enum.IntEnum('E', {'A': @@})\nf = kernel(lambda: E.A)", "1", "2"),
    "flags with no name": ("F = enum.IntFlag('F', 'A B')(@@)\nf = kernel(lambda: F)", "8", "16"),
    "a named tuple's fields": (
        "P = typing.NamedTuple('P', [(n, int) for n in '@@'])\nV = P(1, 2)\nf = kernel(lambda: V.a)",
        "ab",
        "ba",
    ),
    "which function a name is": ("g = @@\nf = kernel(lambda: g(1.0))", "math.sin", "np.cos"),
    "which random function": ("g = @@\nf = kernel(lambda: g())", "random.random", "np.random.random"),
    "a shadowed built-in": ("@@ = max\nf = kernel(lambda: min(1, 2))", "other", "min"),
    "its line": ("@@f = kernel(lambda: 1)", "", "\n"),
}


@pytest.mark.parametrize(("script", "one", "other"), CHANGES.values(), ids=CHANGES)
def test_the_fingerprint_changes_with(start, script, one, other):
    first, second = (fingerprint(start(script.replace("@@", each)).f) for each in (one, other))
    assert first != second
    assert first == fingerprint(start(script.replace("@@", one) + "\nUNUSED = []", name="renamed").f)


@pytest.mark.parametrize(
    ("script", "reason"),
    [
        ("g = numba.extending.register_jitable(lambda: 1)\nf = kernel(lambda: g())", "reads g, a function"),
        ("g = numba.stencil(lambda a: a[0])\nf = kernel(lambda a: g(a))", "reads g"),
        ("g = numba.njit(cache=True)(lambda: 1)\nf = kernel(lambda: g())", "numba's own cache"),
        ("A = np.zeros(200_000)\nf = kernel(lambda: A[0])", "reads A, an array"),
        (
            "m = types.ModuleType('m')\ng = kernel(lambda m: m.N)\nf = kernel(lambda: g(m))",
            "reads m, a module",
        ),
        (
            "m = types.ModuleType('m')\nm.pi = 3\nf = kernel(lambda c: (m if c else math).pi or 1)",
            "reads m, a module",
        ),
        ("class Oops(Exception): ...\n@kernel\ndef f():\n    raise Oops", "uses Oops"),
        ("f = kernel(lambda: MISSING)", "MISSING, which is not defined"),
    ],
)
def test_what_cannot_be_compared_is_refused(start, script, reason):
    game = start(script)
    with pytest.raises(Uncacheable, match=reason):
        fingerprint(game.f)


def test_each_value_has_its_own_code_and_edits_below_the_kernel_keep_it(start):
    script = "N = {}\nf = kernel(lambda x: N * x)\n"
    assert outcome(start(script.format(2)).f, 10) == (20, False)
    assert outcome(start(script.format(3)).f, 10) == (30, False)
    assert outcome(start(script.format(2) + "MORE = 1").f, 10) == (20, True)
    assert outcome(start(script.format(3)).f, 10) == (30, True)


@pytest.mark.parametrize("decorator", ["kernel", "numba.njit"])
def test_a_helper_that_froze_an_earlier_value_does_not_enter_the_cache(start, caplog, decorator):
    script = f"N = 2\ng = {decorator}(lambda: N)\nf = kernel(lambda: g())"
    game = start(script)
    game.N = 1
    game.g()
    game.N = 2
    with caplog.at_level(logging.INFO, "voxelecs"):
        assert game.f() == 1
    assert "compiled earlier" in caplog.text
    assert start(script).f() == 2


def test_a_cached_kernel_keeps_its_tracebacks_and_can_print(start, capsys):
    script = """
        say = numba.njit(lambda a: print("size", len(a)))

        @kernel
        def f(a):
            say(a)
            return a[5]
    """
    for hits in (0, 1):
        numba.core.environment.Environment._memo.clear()
        game = start(script)
        with pytest.raises(IndexError) as raised:
            game.f(np.zeros(2))
        assert traceback.extract_tb(raised.tb)[-1].line == "return a[5]"
        assert (len(game.f.stats.cache_hits), capsys.readouterr().out) == (hits, "size 2\n")


def test_a_kernel_that_returns_a_class_of_the_games_gives_that_very_class(start):
    for _ in range(2):
        game = start("P = typing.NamedTuple('P', [('a', int)])\nf = kernel(lambda: P(1))")
        assert type(game.f()) is game.P


def test_a_recursive_kernel_runs_in_a_second_start(start):
    script = "@kernel\ndef f(n):\n    if n < 3:\n        return 1.0\n    return f(n / 2) + 1.0"
    assert start(script).f(8) == 3
    again = start(script).f
    assert (again(8), len(again.stats.cache_hits)) == (3, 0)


def test_a_run_with_no_bounds_checks_does_not_take_them_from_the_next(start, monkeypatch):
    script, cells = "f = kernel(lambda a: a[3])", np.zeros(8)[:2]
    monkeypatch.setattr(numba.config, "BOUNDSCHECK", 0)
    assert start(script).f(cells) == 0
    monkeypatch.setattr(numba.config, "BOUNDSCHECK", None)
    with pytest.raises(IndexError):
        start(script).f(cells)


def test_a_kernel_takes_no_options_from_its_first_caller(start):
    script = """
        f = kernel(lambda x: (1 / x, x != x))
        careless = numba.njit(fastmath=True, error_model="numpy")(lambda x: f(x))
    """
    start(script).careless(1.0)
    again = start(script).f
    assert outcome(again, np.nan)[0][1]
    assert again.stats.cache_hits
    with pytest.raises(ZeroDivisionError):
        again(0.0)


def test_a_kernel_of_no_module_runs(start, tmp_path):
    path, scope = tmp_path / "mod.py", {}
    path.write_text("from voxelecs import kernel\nf = kernel(lambda: 5)")
    exec(compile(path.read_text(), path, "exec"), scope)
    assert scope["f"]() == 5


def test_numbas_own_cache_of_the_game_is_left_alone(start):
    script = "g = numba.njit(cache=True)(lambda: 1)\nf = kernel(lambda: 2)"
    game = start(script)
    game.g(), game.f()
    assert outcome(start(script).g) == (1, True)


def test_a_value_that_is_new_in_each_run_does_not_fill_the_disk(start, tmp_path, monkeypatch):
    monkeypatch.setattr(cache_files, "MAX_FILES_OF_A_KERNEL", 2)
    for seed in range(4):
        start(f"N = {seed}\nf = kernel(lambda: N)").f()
    assert len(list(tmp_path.glob("cache/*/*"))) == 2


@pytest.mark.slow
def test_closures_that_other_processes_cached_run_their_own_code_and_find_the_noise(tmp_path):
    (tmp_path / "game.py").write_text(
        HEADER
        + textwrap.dedent("""
        import sys

        def make(n):
            @kernel
            def f(out):
                noise.perlin2(out, 5, 5, 0.1, 1)
                return n + out[1, 1]
            return f

        for n in map(int, sys.argv[1:]):
            f = make(n)
            print(f(np.zeros((2, 2), np.float32)), len(f.stats.cache_hits))
        """)
    )

    def run(*numbers):
        return subprocess.check_output([sys.executable, "game.py", *numbers], cwd=tmp_path, text=True).split()

    run("7")  # so that the next two both find the noise in the cache, and count alike
    (one, _), (other, _) = run("100"), run("200")
    assert float(other) - float(one) == pytest.approx(100)
    assert run("100", "200") == [one, "1", other, "1"]
