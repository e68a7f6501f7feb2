"""`voxelecs.warm_up`: after it, nothing compiles."""

import importlib
import pkgutil
import subprocess
import sys

import pytest
from numba.core import event

import voxelecs
from voxelecs import Blocks, Mesher, kernel, warm_up
from voxelecs.jit import cache
from voxelecs.jit.decorators import kernels_in
from voxelecs.world.kernel_groups import CORE, FEATURES


def test_every_kernel_of_the_library_is_in_a_group():
    names = [module.name for module in pkgutil.walk_packages(voxelecs.__path__, "voxelecs.")]
    modules = [importlib.import_module(name) for name in names if not name.endswith("__main__")]
    listed = {kernel for group in (*CORE, *FEATURES.values()) for kernel in group.kernels()}
    missing = {f"{each.function.__module__}:{each.name}" for each in set(kernels_in(*modules)) - listed}
    assert not missing, "list these in voxelecs/world/kernel_groups.py"
    assert len(listed) > 100
    assert all(f'`"{name}"`' in warm_up.__doc__ for name in FEATURES)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"features": "bodies"}, TypeError, "list of names"),
        ({"features": ["bodys"]}, ValueError, "bodies.*'bodys'"),
        ({"blocks": ["stone"]}, TypeError, "blocks must be a Blocks"),
        ({"progress": 3}, TypeError, "progress must be callable"),
        ({"rules": len}, TypeError, "list of rules"),
        ({"rules": ["sand"]}, TypeError, "each of rules"),
        ({"rules": [(kernel(lambda near, x, y, z, random: 0), 9)]}, ValueError, "reach"),
        ({"mesher": lambda voxels: None}, TypeError, "mesher must be a function of"),
    ],
)
def test_a_bad_argument_is_refused_before_any_progress(arguments, error, message):
    with pytest.raises(error, match=message):
        warm_up(**{"progress": lambda *_: pytest.fail("it began"), **arguments})


def test_it_binds_to_the_games_blocks_and_reports_from_0_to_1():
    blocks, calls = Blocks.default(), []
    blocks.add("marble", color=(0.9, 0.9, 0.9))
    generator = voxelecs.Terrain(rock="marble")
    warm_up(generator, blocks=blocks, features=[], progress=lambda *call: calls.append(call))
    assert (calls[0][0], calls[-1]) == (0.0, (1.0, "done"))
    assert calls == sorted(calls, key=lambda call: call[0])


def test_a_generator_that_does_not_compile_is_named():
    @kernel
    def broken(out, region):
        out[0, 0, 0] = "stone"

    with pytest.raises(TypeError, match="kernel broken"):
        warm_up(broken, features=[])


@pytest.mark.slow
def test_the_games_own_kernels_compile_in_it_and_not_again_even_with_no_cache(make_world, monkeypatch):
    monkeypatch.setattr(cache._ValueCache, "load_overload", lambda *_: None)

    @kernel
    def ground(out, region):
        out[0, 0, 0] = 1

    @kernel
    def rule(near, x, y, z, random):
        near[0, 0, 0] = 0

    @kernel
    def mesh(voxels, kinds, quads):
        voxelecs.add_face(quads, 1, 0, 0, 0, 4)

    warm_up(ground, features=[], rules=[rule, (rule, 2), lambda x, y, z: None], mesher=mesh)
    with event.install_recorder("numba:compile") as compiled:
        world = make_world(ground, mesher=Mesher(mesh))
        world.rules.on_tick("stone", rule)
        world.rules.on_placed("sand", rule, reach=2)
        world.settle()
    assert not compiled.buffer


PLAY = """
import esper, numpy as np, voxelecs
from numba.core import event
from panda3d.core import load_prc_file_data
load_prc_file_data("", "window-type offscreen\\nload-display p3tinydisplay\\naudio-library-name null")
from direct.showbase.ShowBase import ShowBase

voxelecs.warm_up()
base = ShowBase()
with event.install_recorder("numba:compile") as compiled:
    world = voxelecs.VoxelWorld(view_distance=32, far_distance=200, chunk_size=32)
    world.attach(base)
    player = voxelecs.FirstPerson(world, base)
    x, y, z = (int(part) for part in player.body.position)
    world.settle()
    world.rules.spreading("water")
    world.rules.falling("sand")
    world.edit.sphere((x, y + 6, z + 6), 2, "sand")
    world.edit.explode((x + 8, y, z), 3)
    world.light_at(x, y, z), player.aim()
    world.query.find_path((x, y, z), (x + 2, y, z)).result()
    world.query.islands((x, y, z), (x + 8, y + 8, z + 8))
    esper.create_entity(voxelecs.Body(world, (x + 1, y, z), solid=True), voxelecs.Navigator((x + 3, y, z)))
    voxelecs.noise.fractal2_at(np.arange(4.0), 0.5, 0.1, 7)
    world.cut_away = z + 2
    for _ in range(20):
        voxelecs.tick(0.05)
    world.settle()
    base.task_mgr.step()
print(len(compiled.buffer))
"""


def run(code):
    return subprocess.check_output([sys.executable, "-c", code], text=True).splitlines()[-1]


@pytest.mark.slow
def test_after_it_a_game_compiles_nothing():
    assert run(PLAY) == "0"


@pytest.mark.slow
def test_a_game_that_asks_for_less_imports_less():
    code = """
import sys, voxelecs
voxelecs.warm_up(voxelecs.Flat(), features=["editing"])
from voxelecs.voxels.edits.blast import blast
unwanted = "panda3d", "physics", "lod", "block_updates"
print(blast.is_loaded, [name for name in sys.modules if name.endswith(unwanted)])
"""
    assert run(code) == "True []"
