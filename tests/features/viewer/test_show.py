"""What `show` draws, and where it puts it."""

import io
import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

from voxelecs import Blocks, Model, export_model, show
from voxelecs.formats import picture_surfaces
from voxelecs.formats.picture_camera import BACKGROUND

CUBE = np.ones((2, 2, 2), bool)
FRONT, ABOVE = (0, 0), (0, 90)


def picture(*what, size=(64, 64), **options):
    return show(*what, size=size, as_array=True, **options).astype(int)


def drawn(pixels):
    return (pixels != BACKGROUND).any(axis=2)


def middle_of(pixels, channel):
    """The mean row and column of the pixels in which one channel stands out."""
    return np.argwhere(pixels[..., channel] > np.delete(pixels, channel, 2).max(axis=2) + 60).mean(axis=0)


def test_x_goes_right_y_away_and_z_up():
    axes = np.zeros((5, 5, 5, 3), np.uint8)
    axes[4, 0, 0, 0] = axes[0, 4, 0, 1] = axes[0, 0, 4, 2] = 255
    front, above, east = (picture(axes, angle=angle) for angle in (FRONT, ABOVE, (90, 0)))
    assert (middle_of(front, 0) > 40).all()
    assert (middle_of(front, 2) < 24).all()
    assert (middle_of(above, 0) > 40).all()
    assert (middle_of(above, 1) < 24).all()
    assert (middle_of(east, 1) > 36).all()


def test_every_voxel_of_a_colour_array_keeps_its_colour():
    wall = np.random.default_rng(0).integers(1, 256, (70, 1, 70, 3), np.uint8)
    pixels = picture(wall, size=(700, 700), angle=FRONT)
    places = (28 + (np.arange(70) + 0.5) * 644 / 70).astype(int)
    seen, given = pixels[np.ix_(places[::-1], places)].swapaxes(0, 1), wall[:, 0]
    assert np.abs(seen - given * (seen.sum() / given.sum())).max() <= 1


@pytest.mark.parametrize("alpha", [100, 255])
@pytest.mark.parametrize("angle", [FRONT, ABOVE])
def test_a_flat_face_has_no_seams(alpha, angle):
    pixels = picture(np.full((8, 8, 8, 4), (250, 50, 50, alpha)), angle=angle)
    assert np.ptp(pixels[6:-6, 6:-6], axis=(0, 1)).max() == 0


def test_what_is_inside_glass_shows_through():
    array = np.full((5, 5, 5, 4), (0, 0, 1, 0.1))
    array[2, 2, 2] = 1, 0, 0, 0.9
    assert np.abs(middle_of(picture(array), 0) - 32).max() < 5


@pytest.mark.parametrize("shape", [(200, 6, 6), (6, 6, 200), (1, 1, 1)])
def test_a_picture_takes_the_shape_of_its_subject(shape):
    filled = drawn(show(np.ones(shape, bool), as_array=True))
    assert (filled.shape[1] > filled.shape[0]) == (shape[0] > shape[2])
    assert max(filled.any(axis=0).mean(), filled.any(axis=1).mean()) > 0.9
    assert not filled[[0, -1]].any()
    assert not filled[:, [0, -1]].any()


def test_zoom_scales_the_subject_even_if_it_points_at_the_eye():
    near, far = (drawn(picture(CUBE, size=(200, 200), zoom=zoom)).sum() for zoom in (1, 0.5))
    assert near / far == pytest.approx(4, rel=0.05)
    assert drawn(picture(np.ones((1, 500, 1), bool), angle=FRONT, zoom=100)).all()


def test_a_world_its_ids_its_copy_and_its_file_look_alike(make_world, tmp_path):
    world = make_world()
    world.blocks.add("banded", texture=np.array([[(255, 0, 0)], [(0, 0, 255)]], np.uint8))
    world[0, 0, 0], world[1, 0, 0] = "banded", "stairs"
    box, blocks = ((0, 0, 0), (2, 1, 1)), world.blocks
    pixels = picture(world, *box, angle=FRONT)
    assert middle_of(pixels, 0)[0] < middle_of(pixels, 2)[0]
    for same in (world[0:2, 0:1, 0:1], world.copy(*box)):
        assert np.array_equal(picture(same, blocks=blocks, angle=FRONT), pixels)
    model = Model([(5, 5, 5), (6, 5, 5)], [(255, 0, 0), (0, 255, 0)])
    export_model(tmp_path / "two.vox", model)
    assert np.array_equal(picture(tmp_path / "two.vox"), picture(model))


def test_smooth_ground_has_the_shape_of_its_density(make_world):
    world = make_world()
    x, y, z = np.mgrid[-5:6, -5:6, -5:6]
    world.density[0:11, 0:11, 10:21] = np.clip(3.7 - np.sqrt(x * x + y * y + z * z), -1, 1)
    rows, columns = np.nonzero(drawn(picture(world, (0, 0, 10), (11, 11, 21), size=(200, 200))))
    assert len(rows) / (np.ptp(rows) * np.ptp(columns)) == pytest.approx(np.pi / 4, abs=0.025)


@pytest.mark.parametrize("name", ["cube.png", "cube.JPG"])
def test_with_a_path_it_writes_that_file_and_says_so(tmp_path, capsys, name):
    assert show(CUBE.tolist(), path=tmp_path / name, size=(64, 64)) is None
    assert np.abs(np.asarray(Image.open(tmp_path / name)) - picture(CUBE)).mean() < 4
    assert str(tmp_path / name) in capsys.readouterr().out


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can be without a display")
@pytest.mark.parametrize("display", ["", "no display"])
def test_with_no_display_each_call_writes_a_new_picture(tmp_path, monkeypatch, capsys, display):
    monkeypatch.setenv("DISPLAY", display)
    monkeypatch.chdir(tmp_path)
    show(CUBE, size=(32, 32))
    show(CUBE, size=(32, 32))
    said = {Path(line.removeprefix("Wrote ")) for line in capsys.readouterr().out.splitlines()}
    assert said == set(tmp_path.iterdir())
    assert len(said) == 2


def test_a_notebook_gets_one_picture_and_no_file(tmp_path, monkeypatch):
    shown = []
    monkeypatch.setitem(
        sys.modules, "IPython", SimpleNamespace(get_ipython=lambda: SimpleNamespace(kernel=1))
    )
    monkeypatch.setitem(
        sys.modules, "IPython.display", SimpleNamespace(display=shown.append, Image=io.BytesIO)
    )
    monkeypatch.chdir(tmp_path)
    assert show(CUBE, size=(64, 64)) is None
    (png,) = shown
    assert np.array_equal(Image.open(png), picture(CUBE))
    assert not list(tmp_path.iterdir())


def test_a_model_is_its_own_picture_unless_it_is_empty():
    model = Model([(0, 0, 0)], (255, 0, 0))
    assert np.array_equal(Image.open(io.BytesIO(model._repr_png_())), show(model, as_array=True))
    assert Model([], [])._repr_png_() is None


def test_too_many_faces_are_refused(monkeypatch):
    monkeypatch.setattr(picture_surfaces, "MAX_FACES", 1000)
    checkers = np.indices((52, 52, 52)).sum(axis=0) % 2
    model = Model(np.argwhere(checkers), (255, 0, 0))
    for what in (checkers, model):
        with pytest.raises(ValueError, match="more than 1,000 faces"):
            picture(what)
    assert model._repr_png_() is None
    assert drawn(picture(np.ones_like(checkers))).any()


@pytest.mark.parametrize(
    ("what", "options", "error", "message"),
    [
        (np.ones((2, 2)), {}, ValueError, r"array\[:, :, None\]"),
        (np.ones((2, 2, 2, 5)), {}, ValueError, "shape"),
        (np.broadcast_to(True, (1024,) * 3), {}, ValueError, "limit"),
        (np.ones((2, 2, 2), complex), {}, TypeError, "complex"),
        (np.full((1, 1, 1, 3), 200.0), {}, ValueError, "from 0 to 1, not 200"),
        (np.full((1, 1, 1, 3), -1), {}, ValueError, "from 0 to 255, not -1"),
        (~CUBE, {}, ValueError, "every voxel is empty"),
        (np.ones((3, 0, 3)), {}, ValueError, "every voxel is empty"),
        (np.full((1, 1, 1), 999), {"blocks": Blocks()}, ValueError, "999"),
        (None, {}, TypeError, "what must be"),
        (CUBE, {"blocks": "stone"}, TypeError, "blocks"),
        (CUBE, {"lo": (0, 0, 0), "hi": (1, 1, 1)}, TypeError, "only for a world"),
        (CUBE, {"path": "cube.txt"}, ValueError, ".png"),
        (CUBE, {"size": 64}, TypeError, "size"),
        (CUBE, {"size": (64, 10**6)}, ValueError, "size"),
        (CUBE, {"angle": 30}, TypeError, "angle"),
        (CUBE, {"angle": (0, 91)}, ValueError, "elevation"),
        (CUBE, {"zoom": 0}, ValueError, "zoom"),
    ],
)
def test_bad_arguments_are_named(what, options, error, message):
    with pytest.raises(error, match=message):
        show(what, as_array=True, **options)


def test_a_world_needs_a_box(make_world):
    with pytest.raises(TypeError, match=r"show\(world, lo, hi\)"):
        show(make_world())


# Another thread plays the user, and waits until the screen shows the result of each action.
WINDOWS = """
import builtins, os, subprocess, sys, threading
import numpy as np
from PIL import ImageGrab
from voxelecs import show

wall = np.zeros((8, 3, 8, 3))
wall[:, :2], wall[:, 2] = (1, 0, 0), (0, 1, 0)
show(wall, as_array=True)
assert "panda3d" not in sys.modules

def xdotool(words):
    return subprocess.run(["xdotool", *words.split()], capture_output=True, text=True).stdout

def area(channel):
    return (np.asarray(ImageGrab.grab())[..., channel] > 120).sum()

def user(plays):
    window = xdotool("search --sync --onlyvisible --name voxelecs:").strip()
    while not area(0):
        pass
    xdotool(f"mousemove --window {window} 10 60 windowfocus {window}")
    while plays and area(1) < 2000:
        xdotool(f"mousemove --window {window} 40 60 mousedown 1 sleep 0.1 mousemove_relative 30 0 sleep 0.1")
        xdotool("mouseup 1 sleep 0.1")
    while plays and area(1) > 1000:
        xdotool("click 5")
    xdotool("key Escape")

def look(plays):
    threading.Thread(target=user, args=[plays], daemon=True).start()
    show(wall, size=(160, 120), angle=(0, 0))
    assert not xdotool("search --onlyvisible --name voxelecs:")

look(True)
assert not hasattr(builtins, "base")

from voxelecs.cli.windows import open_base
base = open_base((100, 100), onscreen=True)
base.accept("escape", sys.exit, [1])
base.set_background_color(0, 0, 1)
look(False)
while not area(2):
    base.task_mgr.step()
"""


def test_windows_turn_zoom_and_close_and_leave_a_game_running(x_display, tmp_path):
    done = subprocess.run(
        [sys.executable, "-c", WINDOWS],
        cwd=tmp_path,
        env={**os.environ, "DISPLAY": x_display},
        capture_output=True,
        text=True,
        timeout=240,
    )
    assert done.returncode == 0, done.stderr
    assert not list(tmp_path.iterdir())
