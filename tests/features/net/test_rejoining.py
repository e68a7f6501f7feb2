"""What a client may do at once after it has joined again, and what it must have by the end."""

import msgspec
import pytest

from tests.support.network import Game, assert_equal, name_at
from voxelecs import Phase, net
from voxelecs.features.net import chunk_requests


def cut_off(game, client):
    client.end.cut()
    game.settle(client)


def test_an_edit_made_at_once_is_kept():
    game = Game()
    client = game.join()
    cut_off(game, client)
    game.finish(client.reconnect()).world[1, 1, 1] = "brick"
    game.settle(client)
    assert (client.refusals, name_at(game.world, 1, 1, 1)) == ([], "brick")


def test_ready_does_not_fail_while_the_chunks_in_memory_are_asked_for(monkeypatch):
    monkeypatch.setattr(chunk_requests, "_MAX_UNANSWERED", 4)
    game = Game()
    client = game.join()
    cut_off(game, client)
    client.world.add_viewer((200, 0, 0), 16, meshes=False)
    game.settle(client)
    future = game.finish(client.reconnect()).world.ready((192, -8, -8), (208, 8, 8))
    game.until(future.done)
    assert future.exception() is None


def test_chunks_that_no_viewer_of_the_allowance_covers_are_brought_up_to_date():
    game = Game(limits=net.Limits(viewers=2))
    client, boxes = game.join(), []
    for x in (1000, 2000):
        boxes.append(client.world.ready((x, 0, 0), (x + 1, 1, 1)))
        game.until(boxes[-1].done)
    cut_off(game, client)
    game.world[1000, 5, 0] = game.world[2000, 5, 0] = "brick"
    game.settle(game.finish(client.reconnect()))
    assert_equal(client.world, game.world)
    assert [viewer.position[0] for viewer in game.server.players[0].viewers] == [0, 2008]
    assert not client.world.chunks.count(Phase.FAILED)


def test_it_fails_if_the_server_now_allows_fewer_chunks_than_are_in_memory():
    game = Game()
    client = game.join()
    cut_off(game, client)
    game.server._end.allowance = msgspec.structs.replace(game.server._end.allowance, held_chunks=5)
    with pytest.raises(net.NetworkError, match="hold only 5 chunks"):
        game.finish(client.reconnect())
