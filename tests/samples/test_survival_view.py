"""The survival sample whole, offscreen, played with Panda3D's events."""

import esper
import pytest
from panda3d.core import ClockObject

from voxelecs import Body
from voxelecs.samples import survival
from voxelecs.samples.survival import inventory
from voxelecs.samples.survival.components import Animal, Drop

pytestmark = pytest.mark.slow  # for the terrain's kernels


@pytest.fixture
def play(base):
    def play(*events, frames=2):
        for event in events:
            base.messenger.send(event)
        for _ in range(frames):
            base.task_mgr.step()

    base.clock.set_mode(ClockObject.M_non_real_time)
    base.clock.set_dt(0.1)
    base.win.set_active(False)
    yield play
    base.win.set_active(True)
    base.clock.set_mode(ClockObject.M_normal)


def test_it_is_played_saved_by_default_resumed_and_leaves_nothing_behind(base, play, tmp_path, monkeypatch):
    def belongings():
        nodes = [len(root.find_all_matches("**")) for root in (base.render, base.render2d)]
        return nodes, set(base.messenger.get_events()), {task.id for task in base.task_mgr.getAllTasks()}

    monkeypatch.chdir(tmp_path)
    before = belongings()
    world, game, player, panel = survival.start(base, view_distance=32)
    world.settle()
    x, y, z = player.position
    play("f5")
    player.look_at((x, y - 1, z))
    play()
    play("mouse1", frames=7)
    play("mouse1-up", frames=15)
    assert inventory.count(game.inventory, "gravel") == 1

    play("3", "e")
    panel.click(2)
    panel.click(3)
    assert (panel.is_open, player.captured, inventory.held(game.inventory)) == (True, False, "door")
    play("e")
    player.heading, player.pitch = 180, 0
    play()
    play("q", frames=10)
    assert (panel.is_open, len(esper.get_component(Drop))) == (False, 1)
    hour = world.sky.time_of_day
    world.close()
    assert belongings() == before

    world, game, player, panel = survival.start(base, view_distance=32)
    assert (tmp_path / "survival.db").exists()
    assert (player.heading, player.third_person, world.sky.time_of_day) == (180, False, hour)
    world.settle()
    play()
    near = [entity for entity in world.entities_near(player.position, 20) if entity != game.player]
    assert sum(esper.has_component(entity, Animal) for entity in near) == len(near) - 1 >= 4
    for body in (esper.component_for_entity(entity, Body) for entity in near):
        assert world.to_voxel(body.node.get_pos(base.render)) == pytest.approx(body.position, abs=0.2)
