import os
import subprocess
import sys

import pytest

from voxelecs.rendering.fly import FlyCamera

GAME = """
import subprocess
from voxelecs.cli.windows import open_base
from voxelecs.rendering.fly import FlyCamera

base = open_base((200, 150), onscreen=True)
FlyCamera(base, speed=50)

def play(keys, until):
    subprocess.run(["xdotool", *keys.split()], check=True)
    while not until():
        base.task_mgr.step()

window, watcher, camera = base.win.get_window_handle().get_int_handle(), base.mouseWatcherNode, base.camera
play(f"mousemove --window {window} 100 75 windowfocus {window}", watcher.has_mouse)
play("keydown w", lambda: camera.get_y() > 1)
play("keyup w keydown space", lambda: camera.get_z() > 1)
play("keyup space mousedown 1", lambda: watcher.is_button_down("mouse1"))
play(f"mousemove --window {window} 150 50", lambda: camera.get_h() != 0)
print(camera.get_x(), camera.get_h(), camera.get_p())
"""


def test_keys_fly_and_dragging_turns_in_a_real_window(x_display):
    environment = {**os.environ, "DISPLAY": x_display}
    played = subprocess.run(
        [sys.executable, "-c", GAME], env=environment, capture_output=True, text=True, timeout=90, check=True
    )
    assert [float(word) for word in played.stdout.split()[-3:]] == pytest.approx([0, -10, 5], abs=0.3)


def test_offscreen_it_only_widens_the_view_until_closed(base):
    before = base.camLens.get_min_fov()
    camera = FlyCamera(base, fov=70)
    base.task_mgr.step()
    assert base.camLens.get_min_fov() == pytest.approx(70)
    assert base.camera.get_transform().is_identity()
    camera.close()
    assert base.camLens.get_min_fov() == pytest.approx(before)
    assert not base.task_mgr.hasTaskNamed("voxelecs-fly-camera")


def test_a_world_in_place_of_the_base_is_refused(make_world):
    with pytest.raises(TypeError, match="base must be a ShowBase"):
        FlyCamera(make_world())
