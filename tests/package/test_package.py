import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

import voxelecs
from tests.support import public_api

ROOT = Path(__file__).parents[2]
REFERENCE = ROOT / "docs" / "api.md"


def python(code, cwd):
    done = subprocess.run([sys.executable, "-c", code], cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def test_no_public_name_signature_or_flag_has_gone_or_changed():
    promised = set(public_api.SNAPSHOT.read_text(encoding="utf-8").splitlines())
    offered = set(public_api.lines())
    assert not sorted(promised - offered), "released programs may use these"
    assert not sorted(offered - promised), "to promise these too, run python -m tests.support.public_api"


def test_the_reference_is_up_to_date():
    written = runpy.run_path(str(ROOT / "docs" / "make_api.py"))["page"]()
    is_current = written == REFERENCE.read_text(encoding="utf-8")  # pytest takes minutes to diff so much
    assert is_current, "run python docs/make_api.py"


def test_the_reference_has_every_public_name():
    listed = re.findall(r"^### `(\w+)`$", REFERENCE.read_text(encoding="utf-8"), re.MULTILINE)
    assert sorted(listed) == sorted(voxelecs.__all__)


def test_the_reference_has_every_public_member_under_its_class_or_a_base():
    parts = re.split(r"^### `([\w.]+)`$", REFERENCE.read_text(encoding="utf-8"), flags=re.MULTILINE)
    sections = dict(zip(parts[1::2], parts[2::2], strict=True))
    promised = re.findall(
        r"^([A-Z]\w*)\.(\w+)", public_api.SNAPSHOT.read_text(encoding="utf-8"), re.MULTILINE
    )

    def is_listed(owner, member):
        texts = [sections.get(kind.__name__, "") for kind in getattr(voxelecs, owner).__mro__]
        return re.search(rf"^(- `|#### `\w+\.){member}\b", "".join(texts), re.MULTILINE)

    assert not [pair for pair in sorted(set(promised)) if not is_listed(*pair)]


def test_a_game_keeps_its_own_systems_and_components_and_importing_starts_nothing(tmp_path):
    for name in ("systems", "components", "samples"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "__init__.py").write_text(f"OWNER = 'game {name}'")
    code = """
import builtins, sys, threading
import voxelecs
print("numba" in sys.modules, hasattr(voxelecs.ThreadPoolManager, "shared"), "numba" in sys.modules)
with voxelecs.VoxelWorld(voxelecs.Flat()) as world:
    print(world[0, 0, -1], "panda3d" in sys.modules)
from voxelecs import *
import systems, components, samples, voxelecs.systems
print(systems.OWNER, components.OWNER, samples.OWNER, voxelecs.systems.Stage is Stage)
print(threading.active_count(), hasattr(builtins, "base"))
"""
    assert python(code, tmp_path).splitlines() == [
        "False True False",
        "1 False",
        "game systems game components game samples True",
        "1 False",
    ]


@pytest.mark.parametrize("name", ["systems", "components", "samples"])
def test_our_top_level_folders_refuse_their_short_names(name):
    with pytest.raises(AssertionError, match=f"voxelecs.{name}"):
        python(f"import {name}", ROOT)


def test_every_package_is_listed_for_the_wheel():
    listed = set(
        re.findall(
            r'^    "(voxelecs[\w.]*)",$',
            (ROOT / "pyproject.toml").read_text().split("[tool.setuptools.")[0],
            re.MULTILINE,
        )
    )
    folders = [
        path.parent.relative_to(ROOT)
        for top in ("voxelecs", "systems", "components", "samples")
        for path in (ROOT / top).rglob("__init__.py")
    ]
    assert listed == {
        ".".join(("voxelecs", *folder.parts)).replace("voxelecs.voxelecs", "voxelecs") for folder in folders
    }
