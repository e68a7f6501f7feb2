import pytest

from tests.support.watched_game import watch


@pytest.fixture
def session(x_display):
    with watch(x_display, "sandbox") as session:
        yield session


def test_a_player_walks_jumps_digs_builds_and_undoes(session):
    until, run, send = session.until, session.run, session.send
    until("player.body.on_ground and world.settled")
    run("x, y, z = (int(v // 1) for v in player.position)")
    run("world[x-9:x+9, y-9:y+9, z:z+6] = 'air'; world[x-9:x+9, y-9:y+9, z-2:z] = 'stone'")
    run("world[x-9:x+9, y+5, z:z+4] = 'brick'; player.heading = player.pitch = 0")
    until("base.win.get_properties().cursor_hidden and base.win.get_properties().mouse_mode != 0")
    until("base.win.get_pointer(0).in_window and player.captured")
    run("player.heading = player.pitch = 0")

    send("keydown w")
    until("abs(player.position[1] - (y + 4.7)) < 1e-6")
    send("keyup w")
    until("player.body.walk == (0, 0, 0)")

    run("heights = [z]; base.task_mgr.add(lambda task: heights.append(player.position[2]) or task.cont)")
    send("key space")
    until("max(heights) > z + 0.5")
    until("player.position[2] == z and player.body.on_ground and abs(player.eye[2] - z - 1.62) < 0.01")

    aimed = tuple(until("player.aim().voxel"))
    assert until(f"world.blocks.name(world[{aimed}])") == "brick"
    until(f"game.highlight.voxel == {aimed}")
    send("click 1")
    until(f"world[{aimed}] == 0")

    send("mousemove_relative -- 0 100")
    until("player.pitch < -5")
    send("mousemove_relative -- 100 0")
    until("270 < player.heading < 355")

    run("player.heading, player.pitch = 180, -45")
    spot = tuple(until("player.aim().adjacent"))
    send("key 9 click 3")
    until(f"world[{spot}] == world.blocks['lantern']")

    send("key z")
    until(f"world[{spot}] == 0 and world[{aimed}] == 0")
    send("key z")
    until(f"world[{aimed}] == world.blocks['brick']")

    run("player.heading, player.pitch = 180, -45")
    send("key 6 click 3")
    upper = (*spot[:2], spot[2] + 1)
    until(f"world.blocks.type_of(world[{upper}]) == 'door'")
    until("world.blocks.type_of(player.aim().block) == 'door'")
    send("click 3")
    until(f"all(world.blocks.properties(world[voxel])['open'] for voxel in {(spot, upper)})")

    until("not game.overlay.visible")
    send("key F3")
    until("game.overlay.visible")
    send("key Escape")
    until("not base.win.get_properties().cursor_hidden and base.win.get_properties().mouse_mode == 0")
    send("mousemove 600 400")
    until("world.pick() is None and world.pick((0, 0))")
    send("mousemove 30 135")
    until("(hit := world.pick()) and hit.voxel == world.pick((-0.75, -0.5)).voxel != player.aim().voxel")
    send("click 1")
    until("player.captured and base.win.get_properties().cursor_hidden")
    assert until("world.query.count('stone', (x-9, y-9, z-2), (x+9, y+9, z))") == 18 * 18 * 2
