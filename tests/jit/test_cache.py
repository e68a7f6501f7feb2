"""The kernel cache gives code only to the sources, signature and processor that it was compiled for."""

import os
import sys
import types
from pathlib import Path

import numba
import pytest

from voxelecs.jit import sources
from voxelecs.jit.decorators import Entry

KERNEL = "from voxelecs.probe_constants import FACTOR\n\ndef scaled(x):\n    return FACTOR * x\n"


class Install:
    """A package of two modules on disk. `start` imports it as a new process would."""

    def __init__(self, folder, monkeypatch):
        self.folder, self.monkeypatch = folder, monkeypatch
        monkeypatch.setattr(numba.config, "CACHE_DIR", str(folder / "cache"))
        monkeypatch.setattr(sources, "_PACKAGE", str(folder))
        self.write(probe=KERNEL, probe_constants="FACTOR = 2")

    def write(self, **modules):
        for name, source in modules.items():
            (self.folder / f"{name}.py").write_text(source)

    def note_sources(self):
        sources._read.cache_clear()
        self.monkeypatch.setattr(sources, "_at_import", dict(sources._modules("voxelecs", str(self.folder))))

    def start(self, argument=numba.int64):
        self.note_sources()
        for name in ("probe_constants", "probe"):
            module, path = types.ModuleType(f"voxelecs.{name}"), self.folder / f"{name}.py"
            exec(compile(path.read_text(), path, "exec"), vars(module))
            self.monkeypatch.setitem(sys.modules, module.__name__, module)
        return Entry(module.scaled, (argument,), True)

    def files(self):
        return sorted(self.folder.glob("cache/*/*"))


@pytest.fixture
def install(tmp_path, monkeypatch):
    yield Install(tmp_path, monkeypatch)
    sources._read.cache_clear()


def outcome(kernel):
    """The kernel's answer for 10, and whether it came from the cache."""
    return kernel(10), bool(kernel.warm_up().stats.cache_hits)


def refuse(*args, **kwargs):
    raise OSError("no space left")


@pytest.mark.parametrize("failing", [["write_bytes"], ["replace"], ["unlink"], ["write_bytes", "unlink"]])
def test_no_failed_write_after_an_upgrade_brings_the_old_code_back(install, monkeypatch, failing):
    assert outcome(install.start()) == (20, False)
    install.write(probe_constants="FACTOR = 30")
    with monkeypatch.context() as disk:
        for name in failing:
            disk.setattr(Path, name, refuse)
        assert outcome(install.start()) == (300, False)
    assert install.start()(10) == 300
    assert outcome(install.start()) == (300, True)


def test_a_process_that_outlives_an_upgrade_neither_reads_nor_fills_the_new_cache(install):
    early, late = install.start(), install.start()
    noted = sources._at_import
    install.write(probe_constants="FACTOR = 30")
    assert (outcome(early), install.files()) == ((20, False), [])
    assert outcome(install.start()) == (300, False)
    sources._at_import = noted
    assert outcome(late) == (20, False)
    assert outcome(install.start()) == (300, True)


def test_each_signature_and_processor_has_a_file_of_its_own(install, monkeypatch):
    install.start().warm_up()
    install.start(numba.float64).warm_up()
    with monkeypatch.context() as other:
        codegen = numba.core.registry.cpu_target.target_context.codegen()
        other.setattr(type(codegen), "magic_tuple", lambda self: ("another", "processor", ""))
        assert outcome(install.start()) == (20, False)
    assert len(install.files()) == 3
    assert outcome(install.start()) == (20, True)
    assert install.start(numba.float64)(0.25) == 0.5


@pytest.mark.parametrize("damage", ["emptied", "zeroed", "another kernel's"])
def test_a_damaged_file_is_compiled_again_and_replaced(install, damage):
    install.start(numba.float64).warm_up()
    (other,) = install.files()
    install.start().warm_up()
    (file,) = set(install.files()) - {other}
    content = file.read_bytes()
    holed = content[:600] + bytes(400) + content[1000:]  # inside the machine code, so it still unpickles
    file.write_bytes({"emptied": b"", "zeroed": holed, "another kernel's": other.read_bytes()}[damage])
    assert outcome(install.start()) == (20, False)
    assert outcome(install.start()) == (20, True)


def test_files_of_other_sources_and_files_long_unused_are_removed(install):
    install.start().warm_up()
    (first,) = install.files()
    recent, unused, bytecode = map(first.with_name, ["a.f.0.0.nbc", "b.f.0.0.nbc", "probe.cpython-311.pyc"])
    for file in (recent, unused, bytecode, first.with_name("probe.scaled-3.py311.nbi")):
        file.touch()
    for file in (first, unused, bytecode):
        os.utime(file, (0, 0))
    install.start().warm_up()  # loading counts as use
    install.start(numba.float64).warm_up()
    assert len(install.files()) == 4
    assert {first, recent, bytecode} < set(install.files())
    install.write(probe_constants="FACTOR = 30")
    install.start().warm_up()
    assert len(install.files()) == 3


def test_the_stamp_follows_what_a_module_imports_and_nothing_else(install, monkeypatch):
    monkeypatch.setattr(sources, "public_names", lambda: {"Name": "voxelecs.public"})
    modules = {
        "top": "from voxelecs.middle import f\ntry:\n    import voxelecs.optional\nexcept ImportError: pass",
        "middle": "from voxelecs import (\n low,\n Name,\n)",
        **dict.fromkeys(["low", "public", "optional", "other"], "N = 1"),
    }

    def stamp(**changed):
        install.write(**{**modules, **changed})
        install.note_sources()
        return sources.source_stamp("voxelecs.top")

    assert stamp() == stamp(other="N = 2")
    assert len({stamp(), stamp(low="N = 2"), stamp(public="N = 2"), stamp(optional="N = 2")}) == 4
