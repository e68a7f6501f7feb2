"""A game that opens and closes real windows around a world. It prints what it observes, as JSON."""

import json
import subprocess

from panda3d.core import WindowProperties

from tests.support.graphics import pixels
from voxelecs import FirstPerson, Flat, FlyCamera, Overlay, VoxelWorld
from voxelecs.cli.windows import open_base

SIZE = (160, 120)
base = open_base(SIZE, onscreen=True)
seen = {}


def open_other():
    window = base.open_window(props=WindowProperties(origin=(400, 0), size=SIZE))
    steps(2)
    return window


def steps(count):
    for _ in range(count):
        base.task_mgr.step()


def observe(name, window=None):
    """Goes to ground that is not loaded, and looks down at it and at the shadow of a roof."""
    x = 500 * (len(seen) + 1)
    world[x - 2 : x, -4:4, 6] = "stone"
    player.position, player.heading, player.pitch = (x, 3, 0), 0, -89
    for _ in range(2):
        steps(2)
        world.settle()
    shaded, sunny = (pixels(base, window or base.win)[60, column].tolist() for column in (30, 130))
    seen[name] = {
        "renderer": world.renderer,
        "viewer": abs(world.viewer.position[0] - x) < 1,
        "grass": sunny[1] > sunny[2] + 20,
        "shadow": shaded[1] < 0.8 * sunny[1],
        "near": round((base.cam or base.camList[-1]).node().get_lens().get_near(), 3),
    }


def xdotool(words, until):
    subprocess.run(["xdotool", *words.split()], check=True)
    for _ in range(300):
        if until():
            return True
        steps(1)
    return False


def focus():
    handle = base.win.get_window_handle().get_int_handle()
    xdotool(f"mousemove --window {handle} 80 60 windowfocus {handle}", base.mouseWatcherNode.has_mouse)
    steps(5)


base.close_window(open_other())  # a splash window
world = VoxelWorld(Flat(0, "grass"), chunk_size=16, view_distance=16)
world.attach(base, shadows=True, shadow_size=256, shadow_distance=16)
world.sky.time_of_day = 0.5
player = FirstPerson(world, base, position=(0, 0, 0))
Overlay(world, base, boxes=False).toggle()
base.a2dTopRight.hide()
observe("after a splash window")
for keep in (False, True):
    base.open_main_window(size=SIZE, keepCamera=keep)
    world.settle()
    stayed = world.peek(500 * len(seen), 0, -1) is not None
    observe(f"reopened with keepCamera={keep}")
    seen[f"reopened with keepCamera={keep}"]["viewer"] &= stayed

focus()
mouse = {"hidden": base.win.get_properties().get_cursor_hidden()}
mouse["turns"] = xdotool("mousemove_relative 20 0", lambda: player.heading != 0)
player.captured = False
steps(2)
mouse["given back"] = not base.win.get_properties().get_cursor_hidden()

other = open_other()
observe("in a second window", other)
base.close_window(base.win)
observe("with only the second window", other)
base.close_window(other)
steps(2)
base.open_main_window(size=SIZE)
observe("after a time with no window")

player.close()
FlyCamera(base)
base.open_main_window(size=SIZE)
focus()
height = base.camera.get_z()
mouse["flies"] = xdotool("keydown e", lambda: base.camera.get_z() > height + 1)
world.close()
print(json.dumps({"pipe": base.pipe.get_interface_name(), "stages": seen, "mouse": mouse}))
