"""The sculpt sample, played with a real mouse and keyboard."""

import pytest

from tests.support.watched_game import watch


@pytest.mark.slow
def test_a_player_digs_raises_builds_and_undoes(x_display):
    with watch(x_display, "sculpt") as session:
        until, run, send = session.until, session.run, session.send
        until("player.body.on_ground and world.settled")
        until("base.win.get_pointer(0).in_window and player.captured")
        run("player.heading, player.pitch = 0, -30")
        x, y, z = until("game.ground_in_sight().point")
        run(f"height = lambda: world.raycast(({x}, {y}, {z + 4}), (0, 0, -1), 20, kinds='opaque').point[2]")

        send("click 1")
        until(f"height() < {z - 0.3}")
        send("key z")
        until(f"abs(height() - {z}) < 0.01")

        send("key q mousedown 1")
        until(f"height() > {z + 0.4}")  # more than one stroke
        send("mouseup 1")
        until("game.level is None")

        run("player.heading, player.pitch = 180, -35")
        spot = tuple(until("player.aim(7, kinds='opaque').adjacent"))
        run(f"world.edit.replace(*[[v + d for v in {spot}] for d in (-4, 5)], ('tall_grass', 'fern'), 'air')")
        send("key 2 click 3")
        until(f"world[{spot}] == world.blocks['brick']")
