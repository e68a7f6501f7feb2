"""The sandbox as a client, and the `online` sample. The server is in the same process."""

import esper
import pytest

from tests.support.serving import tick_until
from voxelecs import Blocks, Flat, VoxelWorld, net
from voxelecs.samples import _sandbox_world, online, sandbox
from voxelecs.samples._figures import plain


def test_text_from_the_network_keeps_no_markup():
    assert plain("\1red\1Zoë\2 \5icon\5\n\ud800") == "?red?Zoë? ?icon???"


def use_everything(game):
    """What a player can do, wherever they are and whatever has arrived."""
    world, player = game.world, game.player
    player.pitch, game.overlay.visible = -50, True
    for edit in (game.dig, game.place, world.undo, world.redo, world.undo, world.undo):
        game.try_edit(edit)
        game.base.task_mgr.step()
    game.pick()
    world.pick((0, 0))
    world.light_model(game.base.camera.attach_new_node("held"))


@pytest.mark.slow
@pytest.mark.parametrize("secret_seed", [False, True])
def test_the_sandbox_plays_on_through_refusals_a_teleport_and_a_lost_connection(base, secret_seed):
    served = VoxelWorld(Flat(), chunk_size=16, light=False)
    _sandbox_world.add_blocks(served.blocks)
    server = net.Server(served, secret_seed=secret_seed)
    game = sandbox.join(base, server.address, "Ann", view_distance=32)
    world, player, status, errors = game.world, game.player, game.online.status, []
    world.on_error.connect(errors.append)
    world.far_distance = 128
    base.win.set_active(False)

    def until(condition):
        tick_until(condition, base.task_mgr.step)

    def stand():
        until(lambda: player.body.on_ground and world.settled and not game.online.client.unanswered_edits)

    try:
        use_everything(game)
        stand()
        bob = net.connect(server.address, name="Bob")
        until(bob.done)
        bob.result().world.add_viewer((3, 4, 0), 16, meshes=False)
        figures = game.online.figures
        until(lambda: [tuple(each.root.get_pos()) for each in figures.figures.values()] == [(3, 4, 0)])
        (figure,) = figures.figures.values()
        assert figure.label.node().text == "Bob"

        server.check_edit = lambda player, record: "no \1digging"
        voxel = player.aim().voxel
        game.dig()
        assert not world[voxel]
        until(lambda: status.text == "Taken back: no digging" and world[voxel])
        server.check_edit = None

        game.dig()
        server.players[0].teleport((5000.5, 0.5, 0))
        until(lambda: player.position[0] > 4000)
        use_everything(game)
        stand()
        until(lambda: not figure.root.has_parent())
        game.try_edit(lambda: world.__setitem__(voxel, "air"))
        until(lambda: "has not arrived" in status.text)

        server.players[0].kick("goodbye")
        until(lambda: "Not connected: goodbye" in status.text)
        game.online.retry_at += 1000
        use_everything(game)
        player.position = -5000.5, 0.5, 0
        use_everything(game)
        assert player.body.waiting
        base.messenger.send("r")
        until(lambda: status.text == "Joined again")
        stand()
        voxel = player.aim().voxel
        game.dig()
        until(lambda: not served[voxel] and server.players[-1].position[0] < -4000)

        server.players[-1].kick()
        until(lambda: not game.online.client.connected)
        until(lambda: game.online.client.connected)  # with no key
        assert not errors
    finally:
        base.win.set_active(True)


@pytest.mark.slow
def test_on_another_games_server_the_hotbar_has_only_that_games_blocks(base):
    blocks = Blocks()
    blocks.add("rock"), blocks.add("brick")
    server = net.Server(VoxelWorld(Flat(block="rock"), blocks=blocks, chunk_size=16))
    game = sandbox.join(base, server.address, view_distance=16)
    assert [game.world.blocks.name(block) for block in game.hotbar.held] == ["brick", "rock"]
    assert len(game.world.blocks) == len(blocks)


@pytest.mark.slow
def test_in_the_online_sample_the_wall_stops_at_the_garden_and_robin_says_so(base):
    before = esper.get_component(net.Player)
    with online.build(base, view_distance=32) as world:
        server = esper.get_component(net.Player)[0][1].server
        said = []
        server.on_message(online.Chat, lambda player, chat: said.append((player.name, chat.text)))
        tick_until(lambda: said and world.peek(0, 6, 0), base.task_mgr.step)
        assert said[0] == ("Robin", "Oh, the garden is protected.")
        assert [world.blocks.type_of(world[x, 6, 0]) for x in (0, 2)] == ["brick", "fence"]
    assert server.world.closed
    assert esper.get_component(net.Player) == before
