import itertools
from concurrent.futures import Future
from dataclasses import dataclass

import numpy as np
import pytest

import voxelecs
from tests.support.network import Game, assert_equal, name_at
from voxelecs import EditRecord, FormatError, net
from voxelecs.features.net import messages

VOXEL = (1, 2, 3)


def shown_while_answers_come(game, client, voxel=VOXEL):
    """The blocks that a voxel shows, each once, as the server's messages arrive one at a time."""
    shown = [name_at(client.world, *voxel)]
    while client.end.in_transit or client.end.peer.in_transit:
        client.end.peer.deliver(1), client.end.deliver(1)
        game.tick(2, dt=0)
        shown.append(name_at(client.world, *voxel))
    return [name for name, _ in itertools.groupby(shown)]


def delayed(game):
    client = game.join()
    client.end.paused = client.end.peer.paused = True
    return client


def test_a_voxel_edited_twice_in_a_round_trip_does_not_flicker():
    game = Game()
    client = delayed(game)
    for name in ("brick", "air", "glass"):
        client.world[VOXEL] = name
        game.tick()
    assert (client.unanswered_edits, client.world.settled) == (3, False)
    assert shown_while_answers_come(game, client) == ["glass"]
    assert (name_at(game.world, *VOXEL), client.unanswered_edits) == ("glass", 0)


@pytest.mark.parametrize(
    ("names", "shown"),
    [(("lamp", "glass"), ["glass"]), (("glass", "lamp"), ["lamp", "glass"]), (("lamp",), ["lamp", "air"])],
)
def test_a_refused_edit_is_taken_back_and_the_others_stay(names, shown):
    game = Game(check_edit=lambda player, record: "no lamps" if "lamp" in record.block_names else None)
    client = delayed(game)
    for name in names:
        client.world[VOXEL] = name
    game.tick()
    assert shown_while_answers_come(game, client) == shown
    assert [(refusal.reason, refusal.record.block_names) for refusal in client.refusals] == [
        ("no lamps", ["lamp"])
    ]


def test_the_servers_changes_show_beside_an_unanswered_edit_and_after_it():
    game = Game()
    client = game.join()
    client.end.peer.paused = True
    client.world[VOXEL] = "glass"
    game.world[0:4, 2, 3] = "log"
    game.tick(2)
    assert [name_at(client.world, x, 2, 3) for x in range(3)] == ["log", "glass", "log"]
    client.end.paused, client.end.peer.paused = True, False
    game.tick()
    game.world[VOXEL] = "brick"
    game.tick()
    assert shown_while_answers_come(game, client) == ["glass", "brick"]


def test_a_refusal_brings_back_voxel_data_and_both_halves_of_a_door():
    game = Game(check_edit=lambda player, record: False)
    game.world[0, 0, 15] = game.world.blocks.ensure("door")
    game.world.data[0, 0, 16] = {"owner": "Ada"}
    client = game.join()
    client.world[0, 0, 15], client.world.data[5, 5, -1] = "air", 1
    assert (client.world[0, 0, 16], client.world.data.get((0, 0, 16))) == (0, None)
    game.settle(client)
    assert client.world.data.within((0, 0, -16), (16, 16, 32)) == {(0, 0, 16): {"owner": "Ada"}}
    assert_equal(client.world, game.world)


def test_an_edit_reaches_the_others_and_the_servers_on_edit_with_its_author():
    game, records = Game(), []
    author, other = game.join(), game.join()
    game.world.on_edit.connect(records.append), other.world.on_edit.connect(records.append)
    with author.world.batch():
        author.world.edit.sphere((0, 0, 0), 9, "glass")
        author.world.data[VOXEL] = [1, 2]
    game.settle(author, other)
    assert [record.source for record in records] == [game.server.players[0].source]
    assert (other.world.data[VOXEL], game.world.history.can_undo, other.world.undo()) == (
        [1, 2],
        False,
        False,
    )
    author.world.undo()
    game.settle(author, other)
    assert (other.world[VOXEL], other.world.data.get(VOXEL)) == (0, None)


def test_fast_building_is_within_the_limits():
    game = Game()
    client = game.join(distance=32)
    for step in range(200):  # ten seconds of 60 blocks a second, and two spheres
        for i in range(3):
            client.world[step % 20, step // 20, i] = "brick"
        if step % 10 == 0:
            client.world.edit.sphere((-10, -10, 0), 10, ("air", "glass")[step // 10 % 2])
        game.tick()
    with client.world.batch():
        for x, y, z in itertools.product(range(15), range(15), range(5, 15)):
            client.world[x, y, z] = "planks"
    game.settle(client)
    assert client.refusals == []
    assert name_at(game.world, 14, 14, 14) == "planks"


def too_many_voxels(world):
    world[0:11, 0:10, 0:10] = "brick"


def too_many_writes(world):
    with world.batch():
        for x in range(5):
            world.data[x, 0, 0] = x


def too_many_bytes(world):
    world.data[0, 0, 0] = "a" * 5000


def an_unknown_block(world):
    world[0, 0, 0] = world.blocks.add("mine", color="red")


@pytest.mark.parametrize(
    ("edit", "reason"),
    [
        (too_many_voxels, "covers 1,100 voxels"),
        (too_many_writes, "limit of 4 writes"),
        (too_many_bytes, "limit of 4,096 bytes"),
        (an_unknown_block, "no block 'mine'"),
    ],
)
def test_an_edit_beyond_the_limits_is_taken_back_and_the_client_stays(edit, reason):
    game = Game(limits=net.Limits(edit_volume=1000, edit_writes=4, edit_bytes=4096))
    client, count = game.join(), len(game.world.blocks)
    edit(client.world)
    client.world[-1, -1, 0] = "log"
    game.settle(client)
    assert [reason in refusal.reason for refusal in client.refusals] == [True]
    assert (game.world[0, 0, 0], name_at(game.world, -1, -1, 0), len(game.world.blocks)) == (0, "log", count)
    assert_equal(client.world, game.world)


def test_too_many_edits_are_refused_for_a_while(caplog):
    game = Game(limits=net.Limits(writes_per_second=2, edit_writes=1))
    client = game.join()
    client.on_refused.handlers = ()
    for x in range(-15, 15):
        client.world[x, 0, 0] = "brick"
    game.settle(client)
    assert np.count_nonzero(game.world[-15:15, 0, 0]) == np.count_nonzero(client.world[-15:15, 0, 0]) == 10
    assert caplog.text.count("faster than the server allows") == 1
    game.tick(2, dt=1)
    client.world[0, 1, 0] = "brick"
    game.settle(client)
    assert game.world[0, 1, 0] != 0


def test_the_server_keeps_its_limits_against_a_client_that_does_not(make_world):
    game = Game(limits=net.Limits(edit_volume=100, writes_per_second=1, edit_writes=1))
    peer, elsewhere, records = game.raw(), make_world(), []
    elsewhere.on_edit.connect(records.append)
    elsewhere[500, 0, 0] = "brick"
    elsewhere[0, 0, 0] = "log"
    elsewhere[0:5, 0:5, 0:5] = "brick"
    peer.send(messages.Viewpoints([((0, 0, 0), 16)]))
    peer.send(messages.Want([(0, 0, 0)], False))
    game.tick()
    for number, record in enumerate([records[0], *[records[1]] * 5]):
        peer.send(messages.Edit(number, record.to_bytes()))
        game.tick(dt=0)
    reasons = [(verdict.refusal or "")[:19] for verdict in peer.received(messages.Verdict)]
    assert reasons == ["the edit lies in a ", "", "", "", "", "the edits come fast"]
    for number in (6, 7):  # the first is refused unread
        assert peer.connection.ended is None
        peer.send(messages.Edit(number, records[2].to_bytes()))
        game.tick(2, dt=0.2)
    assert "the edit covers 125 voxels" in peer.connection.ended
    assert np.count_nonzero(game.world[0:5, 0:5, 0:5]) == 1


def test_an_edit_just_before_leaving_or_moving_away_is_kept():
    game = Game()
    mover, leaver = game.join(), game.join()
    mover.world[1, 0, 0], mover.viewer.position = "brick", (900, 0, 0)
    leaver.world[2, 0, 0] = "glass"
    leaver.close()
    game.settle(mover)
    assert [name_at(game.world, x, 0, 0) for x in (1, 2)] == ["brick", "glass"]


def test_a_rolled_back_batch_is_not_sent_and_hides_nothing():
    game = Game()
    client = game.join()
    with pytest.raises(KeyError), client.world.batch():  # noqa: PT012
        client.world[VOXEL] = "brick"
        raise KeyError
    game.world[VOXEL] = "log"
    game.settle(client)
    assert name_at(client.world, *VOXEL) == "log"


def test_a_record_counts_and_compacts_its_writes(make_world):
    world, other, records = make_world(), make_world(), []
    world.on_edit.connect(records.append)
    with world.batch():
        world[0, 0, 0], world[20, 0, 0], world[0, 0, 0] = "brick", "log", "glass"
        world[0:2, 1, 0] = "lamp"
    world.settle()
    (record,), compact = records, records[0].compacted()
    assert (record.write_count, compact.write_count) == (4, 2)
    assert sorted(compact.chunks(16)) == [(0, 0, 0), (0, 0, 0), (1, 0, 0)]
    other.apply(EditRecord.from_bytes(compact.to_bytes(), max_writes=2))
    assert np.array_equal(other[0:21, 0:2, 0], world[0:21, 0:2, 0])
    with pytest.raises(FormatError, match="limit of 3 writes"):
        EditRecord.from_bytes(record.to_bytes(), max_writes=3)


@dataclass
class Opened:
    voxel: tuple[int, int, int]


def test_a_clients_message_comes_after_its_earlier_edits():
    game, seen = Game(), []
    game.server.on_message(Opened, lambda player, message: seen.append(name_at(game.world, *message.voxel)))
    client = game.join()
    for name in ("brick", "glass"):
        client.world[VOXEL] = name
        client.send(Opened(VOXEL))
    game.settle(client)
    assert seen == ["brick", "glass"]


def test_leaving_from_on_edit_sends_the_other_edits():
    game = Game()
    client = game.join()
    client.world.on_edit.connect(lambda record: client.disconnect())
    client.world[0, 0, 0] = client.world[1, 0, 0] = client.world[2, 0, 0] = "brick"
    game.tick(3)
    assert (np.count_nonzero(game.world[0:3, 0, 0]), game.errors) == (3, [])


def test_an_edit_is_answered_in_a_chunk_that_changes_much_in_every_tick():
    game = Game()
    client = game.join()
    client.world[1, 1, 10] = "brick"
    for step in range(6):
        for x, y, z in itertools.product(range(16), range(16), range(2)):
            game.world[x, y, z] = ("log", "glass")[step % 2]
        game.tick()
        assert name_at(client.world, 1, 1, 10) == "brick"
    assert client.unanswered_edits == 0


def test_contents_encoded_earlier_for_another_client_do_not_take_an_edit_back():
    game = Game(world_options={"chunk_size": 64})
    client, peer = game.join(at=(32, 32, 32)), game.raw()
    peer.send(messages.Viewpoints([((0, 0, 0), 16)]))
    peer.send(messages.Want([(0, 0, 0)], True))
    voxelecs.tick(0)  # no job runs
    client.world[VOXEL] = "brick"
    for _ in range(3):
        voxelecs.tick(0)
    game.world[0:64, 0:64, 32:64] = np.ones((64, 64, 32), np.uint16)
    voxelecs.tick(0)
    client.end.paused = True
    game.tick(3)
    assert shown_while_answers_come(game, client) == ["brick"]
    assert_equal(client.world, game.world)


def test_a_handler_that_edits_for_each_edit_holds_up_neither_chunks_nor_leaving():
    game = Game()
    client, counts = game.join(), iter(range(1, 1000))

    @client.world.on_edit.connect
    def edit_again(record):
        client.world.data[VOXEL] = next(counts)

    client.world.data[VOXEL], client.viewer.distance = 0, 40
    game.tick(10)
    assert client.world.peek(39, 0, 0) is not None
    client.close()
    assert (10 < next(counts) < 20, game.errors) == (True, [])


def test_a_client_that_edits_too_fast_for_long_does_not_flood_the_server():
    game = Game(limits=net.Limits(writes_per_second=2, edit_writes=1))
    client = game.join()
    for step in range(100):
        client.world.data[VOXEL] = step
        game.tick(dt=0.001)
    game.settle(client)
    assert client._end.link.bytes_sent < 50 * len(client.refusals[0].record.to_bytes())


def test_both_ends_settle_inside_a_batch():
    game = Game()
    for world in (game.join().world, game.world):
        with world.batch():
            world[VOXEL] = "brick" if world is game.world else "log"
            world.settle(30)
            assert world.settled


def test_check_edit_cannot_answer_later():
    game = Game(check_edit=lambda player, record: Future())
    client = game.join()
    client.world[VOXEL] = "brick"
    game.settle(client)
    assert (game.world[VOXEL], [type(event.error) for event in game.errors]) == (0, [TypeError])


def test_a_batch_that_applies_another_worlds_record_does_not_flicker(make_world):
    game, elsewhere, records = Game(), make_world(), []
    elsewhere.on_edit.connect(records.append)
    elsewhere[0, 0, 0] = "log"
    client = delayed(game)
    with client.world.batch():  # it has a record for each source
        client.world.apply(records[0])
        client.world[VOXEL] = "glass"
    game.tick()
    assert shown_while_answers_come(game, client) == ["glass"]
    assert_equal(client.world, game.world)
