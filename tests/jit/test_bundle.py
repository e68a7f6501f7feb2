"""A frozen game takes its kernels from its bundle, if the processor can run them, and otherwise compiles."""

import sys
import types

import numba
import pytest

from voxelecs import kernel
from voxelecs.jit import bundle, cache
from voxelecs.jit.decorators import Entry


def doubled(x):
    return 2 * x


def games_kernel(module, factor):
    game = types.ModuleType(module)
    exec(compile("def scaled(x):\n    return FACTOR * x", f"{module}.py", "exec"), vars(game))
    game.FACTOR = factor
    return kernel(game.scaled)


def outcome(dispatcher):
    return dispatcher(10), bool(dispatcher.stats.cache_hits)


@pytest.fixture
def frozen(tmp_path, monkeypatch):
    """Builds a bundle of two kernels, and then pretends to be the game. Returns its bundle and its cache."""
    folder = tmp_path / "game" / bundle.FOLDER
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "builder"))
    with monkeypatch.context() as building:
        building.setitem(sys.modules, "game", types.ModuleType("game"))
        building.setattr(bundle, "recording_into", folder)
        Entry(doubled, (numba.int64,), True).warm_up()
        games_kernel("game", 3)(10)
    monkeypatch.setattr(sys, "frozen", True, raising=False)
    monkeypatch.setattr(cache, "_executable_stamp", lambda: "0" * 16)
    monkeypatch.setattr(bundle, "package_folder", lambda: folder.parent)
    monkeypatch.setattr(bundle, "portable_level", lambda: bundle.Level("generic"))
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "player"))
    return folder, tmp_path / "player"


def test_it_compiles_and_writes_nothing_and_imports_no_module_of_the_build(frozen):
    entry = Entry(doubled, (numba.int64,), True)
    assert not entry.is_cold
    assert outcome(entry.warm_up()) == (20, True)
    numba.core.environment.Environment._memo.clear()
    assert outcome(games_kernel("__main__", 3)) == (30, True)
    assert not frozen[1].exists()


def test_it_carries_no_source(frozen):
    assert [b"return 2 * x" in file.read_bytes() for file in frozen[0].iterdir()] == [False, False]


def test_a_kernel_with_other_values_is_compiled_once(frozen):
    assert outcome(games_kernel("__main__", 4)) == (40, False)
    assert outcome(games_kernel("__main__", 4)) == (40, True)


def test_a_processor_below_the_level_compiles_once(frozen, monkeypatch):
    monkeypatch.setattr(bundle, "portable_level", lambda: bundle.Level("future", ("no-such-extension",)))
    assert [outcome(Entry(doubled, (numba.int64,), True).warm_up()) for _ in "12"] == [
        (20, False),
        (20, True),
    ]


def test_a_damaged_bundle_is_not_run(frozen):
    for file in frozen[0].iterdir():
        file.write_bytes(file.read_bytes()[:-100])
    assert outcome(Entry(doubled, (numba.int64,), True).warm_up()) == (20, False)


@pytest.mark.parametrize("lacking", ["avx2", "bmi2", "fma", "movbe"])
def test_any_missing_extension_rules_the_bundle_out(monkeypatch, lacking):
    def pretend(features):
        monkeypatch.setattr(bundle, "_target", lambda: ("x86_64-pc-windows-msvc", "some", features))

    pretend("")
    every = bundle.portable_level().environment()["NUMBA_CPU_FEATURES"]
    pretend(every)
    assert bundle.missing_features() == []
    pretend(every.replace(f"+{lacking}", f"-{lacking}"))
    assert bundle.missing_features() == [lacking]
