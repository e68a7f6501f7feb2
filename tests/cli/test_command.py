import importlib
import inspect
import io
import os
import sqlite3
import subprocess
import sys
from contextlib import closing

import numpy as np
import pytest
from PIL import Image

from tests.support.graphics import missing
from voxelecs import samples
from voxelecs.cli import run
from voxelecs.cli.main import main

SMALL = ["--size", "160x90", "--view-distance", "48", "--no-antialias"]


def command(folder, *words, **environment):
    """Runs the command in a new process, with no display unless one is given."""
    inherited = {name: value for name, value in os.environ.items() if name != "DISPLAY"}
    return subprocess.run(
        [sys.executable, "-m", "voxelecs", *words],
        cwd=folder,
        env=inherited | environment,
        capture_output=True,
        text=True,
        timeout=240,
    )


def check_picture(path):
    picture = np.asarray(Image.open(path))
    assert picture.shape == (90, 160, 3)
    assert len(np.unique(picture.reshape(-1, 3), axis=0)) > 1000
    return picture.astype(int)


def test_list_gives_each_sample_with_its_idea(capsys):
    assert main(["list"]) == 0
    listed = dict(line.split(maxsplit=1) for line in capsys.readouterr().out.splitlines())
    assert list(listed) == samples.names()
    assert "lamps" in listed["caves"]


def test_list_loads_neither_numba_nor_panda3d():
    code = (
        "import sys; from voxelecs.cli.main import main; main(['list']);"
        "assert not {'numba', 'panda3d'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True, capture_output=True)


@pytest.mark.parametrize("name", samples.names())
def test_a_sample_takes_the_commands_flags(name):
    build = importlib.import_module(f"voxelecs.samples.{name}").build
    inspect.signature(build).bind(None, seed=1, view_distance=32, path=None)


@pytest.mark.parametrize("words", [[], ["--seed", "3"]])
def test_with_no_subcommand_the_sandbox_runs(monkeypatch, words):
    asked = []
    monkeypatch.setattr(run, "run", lambda args: asked.append((args.name, args.seed)))
    assert main(words) == 0
    assert asked == [("sandbox", 3 if words else None)]


@pytest.mark.parametrize(
    ("words", "code", "message"),
    [
        (["fly"], 2, "fly"),
        (["run"], 2, "NAME"),
        (["run", "caves", "--seed", "x"], 2, "--seed"),
        (["run", "caves", "--frames", "0"], 2, "--frames"),
        (["run", "caves", "--view-distance", "-4"], 2, "--view-distance"),
        (["run", "caves", "--size", "big"], 2, "--size"),
        (["run", "cave"], 1, "caves"),
        (["run", "caves", "--screenshot", "picture.txt"], 1, ".png"),
        (["run", "caves", "--screenshot", "no/such/folder/picture.png"], 1, "no such folder"),
    ],
)
def test_a_mistake_gets_one_line_and_a_failing_code(capsys, words, code, message):
    with pytest.raises(SystemExit) as stopped:
        sys.exit(main(words))
    assert stopped.value.code == code
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line


def test_a_file_that_is_no_save_gets_one_line_and_is_left_alone(tmp_path):
    (tmp_path / "notes.db").write_text("my notes")
    result = command(tmp_path, "run", "materials", "--save", "notes.db", "--screenshot", "a.png", *SMALL)
    assert result.returncode == 1
    assert "Traceback" not in result.stderr
    assert "notes.db" in result.stderr.splitlines()[-1]
    assert (tmp_path / "notes.db").read_text() == "my notes"


def test_a_path_that_the_console_cannot_encode_is_printed_with_escapes(tmp_path, monkeypatch):
    console = io.TextIOWrapper(io.BytesIO(), encoding="ascii")
    monkeypatch.setattr(sys, "stdout", console)
    assert main(["map", str(tmp_path / "地図.png"), "--size", "16"]) == 0
    console.flush()
    assert rb"\u5730\u56f3.png" in console.buffer.getvalue()
    assert console.errors == "strict"


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can be without a display")
def test_with_no_display_it_writes_a_picture_and_says_where(tmp_path):
    result = command(tmp_path, "run", "materials", "--save", "world.db", *SMALL[:-1])
    assert result.returncode == 0, result.stderr
    assert str(tmp_path / "voxelecs-materials.png") in result.stdout
    assert all(line.startswith("voxelecs: ") for line in result.stderr.splitlines()), result.stderr
    check_picture(tmp_path / "voxelecs-materials.png")
    with closing(sqlite3.connect(tmp_path / "world.db")) as save:
        assert save.execute("select count(*) from sqlite_master").fetchone()[0]


@pytest.mark.skipif(sys.platform != "linux", reason="OpenGL is hidden through libglvnd")
def test_with_no_opengl_the_software_renderer_shows_three_lamps(tmp_path):
    hidden = {"__EGL_VENDOR_LIBRARY_FILENAMES": str(tmp_path / "none.json")}
    result = command(tmp_path, "run", "caves", "--screenshot", "caves.png", *SMALL, **hidden)
    assert result.returncode == 0, result.stderr
    assert "software renderer" in result.stderr
    picture = check_picture(tmp_path / "caves.png")
    for channel in range(3):
        others = np.delete(picture, channel, axis=2).max(axis=2)
        assert (picture[..., channel] > others + 40).sum() > 100


def test_with_a_display_it_opens_a_window_and_stops_after_its_frames(tmp_path, x_display):
    result = command(tmp_path, "run", "materials", "--frames", "5", *SMALL, DISPLAY=x_display)
    assert result.returncode == 0, result.stderr
    if "no OpenGL" in result.stderr:
        missing("the X server has no OpenGL")
    assert not list(tmp_path.iterdir())
