"""A bad client is dropped alone, with a reason, and a client is as careful with a bad server."""

import itertools
import json
import logging
import struct
import zlib

import numpy as np
import pytest
from msgspec import msgpack

from tests.support import net_fuzzer
from tests.support.network import Game, assert_equal, name_at
from voxelecs import ChunkError, EditRecord, FormatError, Generator, net
from voxelecs.features.net import messages as m
from voxelecs.features.net.entities.messages import Move, Teleport
from voxelecs.features.net.wire import encode
from voxelecs.voxels.edits.codec import encode_write
from voxelecs.voxels.edits.writes import BoxWrite, DataWrite, PointWrite

ORIGIN = 0, 0, 0
HERE = m.Viewpoints([((0.0, 0.0, 0.0), 8.0)])


def new_game(**limits):
    blocks = net_fuzzer.registry(False).copy()
    return Game(world_options={"blocks": blocks}, limits=net.Limits(**limits))


def builder(game):
    """A raw peer that holds the chunk at the origin."""
    peer = game.raw()
    peer.send(HERE)
    peer.send(m.Want([ORIGIN], False))
    game.tick()
    return peer


def data_edit(x, length):
    return m.Edit(1, EditRecord([DataWrite((x, 0, 0), json.dumps("a" * length))], {}, "").to_bytes())


def stone_edit(source=""):
    return m.Edit(1, EditRecord([BoxWrite(ORIGIN, (1, 1, 1), 1)], {1: "stone"}, source).to_bytes())


def refusals(peer):
    return [verdict.refusal for verdict in peer.received(m.Verdict)]


def assert_unharmed(game, honest):
    honest.world[1, 2, 3] = "glass"
    game.settle(honest)
    assert [player.id for player in game.server.players] == [honest.id]
    assert name_at(game.world, 1, 2, 3) == "glass"
    assert not game.errors


# Bad clients


def test_clients_that_break_the_protocol_are_dropped_alone():
    game = new_game(held_chunks=200, writes_per_second=1)
    honest, left = game.join(distance=4), []
    game.server.on_leave.connect(lambda player: left.append(player.reason))
    column = [m.Want([(0, y, z) for z in range(-4, 17)], False) for y in range(-5, 6)]
    for reason, messages in (
        ("malformed message", [b""]),
        ("malformed message", [b"\x92\x01" + b"\x91" * 10_000]),
        ("malformed message", [b"\x92\x03\xdd\xff\xff\xff\xff"]),
        ("malformed message", [m.Viewpoints([((float("nan"), 0.0, 0.0), 8.0)])]),
        ("malformed message", [m.Time(0.5, None, 0.5)]),
        ("malformed edit", [m.Edit(1, b"VXE\x01" + zlib.compress(bytes(2**20)))]),
        ("limit of 16,384 bytes", [data_edit(0, 2**14)]),
        ("limit of 16,384 bytes", [stone_edit("a" * 2**14)]),
        ("a message of over", [bytes(2**19)]),
        ("sends faster than", [bytes(2**18)] * 20),
        ("Hello out of turn", [m.Hello(m.VERSION, "again", "")]),
        ("out of its viewers' range", [HERE, m.Want([(99, 0, 0)], False)]),
        ("limit of 200 chunks", [HERE, *column]),
        ("acknowledged more", [m.Acknowledge(1)]),
        ("5 unanswered edits", [stone_edit()] * 50),
        ("teleport which was never sent", [Move(1, 0, 0, 0, False, (0.0, 0.0, 0.0))]),
    ):
        peer = game.raw()
        if reason.endswith("unanswered edits"):  # its verdicts wait for a chunk that it does not take
            peer.send(HERE)
            peer.send(m.Want([coord for want in column[:4] for coord in want.coords] + [ORIGIN], True))
        for message in messages:
            peer.send(message)
        game.tick()
        assert reason in peer.connection.ended
        assert len(left) == 1
        assert left.pop()
    assert_unharmed(game, honest)


def test_silent_clients_are_dropped_before_and_after_their_login():
    game = new_game(login_timeout=10, timeout=40)
    honest, stranger, player = game.join(distance=4), game.raw(hello=False), game.raw()
    game.tick(8, dt=1)
    assert stranger.connection.ended is None
    game.tick(5, dt=1)
    assert stranger.connection.ended == "the login did not finish within 10 s"
    assert player.connection.ended is None
    game.tick(45, dt=1)
    assert player.connection.ended == "the client has been silent for 40 s"
    assert_unharmed(game, honest)


def test_silent_connections_do_not_keep_a_player_out():
    game = new_game(players=2)
    silent = [game.raw(hello=False) for _ in range(50)]
    game.tick()
    honest = game.join(distance=4)
    assert silent[0].connection.ended == "the server is full"
    assert_unharmed(game, honest)


def test_a_client_that_does_not_read_is_dropped():
    game = new_game(unsent_bytes=2**16)
    honest, peer = game.join(distance=4), game.raw()
    honest.on_message(net_fuzzer.Note, lambda note: None)
    peer.connection.paused = True
    for _ in range(5):
        game.server.broadcast(net_fuzzer.Note("a" * 2**14, []))
        game.tick()
    peer.connection.paused = False
    assert "reads too slowly" in peer.connection.ended
    assert_unharmed(game, honest)


def test_edits_that_come_faster_than_a_client_reads_do_not_drop_it():
    game = new_game(unsent_bytes=2**16)
    slow, rng = game.join(distance=4), np.random.default_rng(1)
    slow.end.paused = True
    for _ in range(60):
        game.world[0:16, 0:16, 0:16] = rng.choice([game.world.blocks[n] for n in ("stone", "air")], (16,) * 3)
        game.tick()
    assert slow.end.peer.unsent < 2**15
    slow.end.paused = False
    assert_unharmed(game, slow)
    assert_equal(slow.world, game.world)


def test_a_client_that_never_acknowledges_gets_no_more_chunks():
    game = new_game(unacknowledged_chunks=5)
    peer, coords = game.raw(), [(x, y, 0) for x in range(4) for y in range(4)]
    peer.send(HERE)
    for _ in range(5):
        peer.send(m.Want(coords, True))
        game.tick(2)
        peer.send(m.Release(coords))
    assert len(peer.received(m.Chunk)) == 5


def test_joining_again_gives_no_new_burst_of_edits():
    game, answers = new_game(writes_per_second=0.4, edit_writes=1), []
    for _ in range(2):
        peer = builder(game)
        for _ in range(2):
            peer.send(stone_edit())
            game.tick(dt=0)
        answers += refusals(peer)
        peer.connection.close("to join again")
        game.tick(dt=0)
    assert [answer is None for answer in answers] == [True, True, False, False]


def test_clients_cannot_fill_a_chunk_with_voxel_data():
    game = new_game(chunk_data_bytes=2500)
    peer = builder(game)
    for x, length in (0, 1000), (1, 1000), (2, 1000), (1, 1500), (1, 10), (2, 1000):
        peer.send(data_edit(x, length))
    game.tick()
    full = "the chunk would have more than the limit of 2,500 bytes of voxel data"
    assert refusals(peer) == [None, None, full, full, None, None]


def test_only_the_growth_of_voxel_data_counts_against_its_rate():
    game = new_game(data_bytes_per_second=300)
    peer = builder(game)
    for x in 0, 0, 0, 1:
        peer.send(data_edit(x, 1000))
    game.tick(5, dt=1)
    peer.send(data_edit(1, 10_000))  # larger than a burst
    game.tick()
    assert refusals(peer) == [
        None,
        None,
        None,
        "voxel data is being added faster than the server allows",
        None,
    ]


def test_blocks_of_two_voxels_count_for_more():
    blocks = net_fuzzer.registry().copy()
    game = Game(world_options={"blocks": blocks}, limits=net.Limits(edit_volume=3200, voxels_per_second=1000))
    client = game.join(distance=4)
    house = np.full((10, 10, 10), blocks["stone"])
    house[0, 0, :2] = blocks["door"], 0
    client.world[0:10, 0:10, 0:10] = house
    for y in 10, 10, 2, 2:
        client.world[-10:0, -y:0, 0 : 1 + y // 10] = "door"
        client.world[-10:0, -y:0, 0:2] = "air"
    assert_unharmed(game, client)
    assert [refusal.reason for refusal in client.refusals] == [
        "the edit places 200 parts of blocks of two voxels, and the limit is 100"
    ] * 2
    assert_equal(client.world, game.world)


def test_a_record_counts_the_voxels_of_some_blocks():
    mask = np.array([[[True, False, True]]])
    writes = [
        BoxWrite(ORIGIN, (2, 2, 2), 1),
        BoxWrite(ORIGIN, (1, 1, 3), np.array([[[1, 1, 2]]], np.uint16), mask),
        PointWrite(np.zeros((3, 3), np.int64), np.array([2, 2, 1], np.uint16)),
        DataWrite(ORIGIN, "1"),
    ]
    record = EditRecord(writes, {1: "a", 2: "b"}, "")
    assert [record.count(names) for names in (["a"], ["b"], ["a", "b"], ["c"])] == [10, 3, 13, 0]


def test_an_honest_client_takes_back_too_much_voxel_data_itself():
    game = new_game()
    client = game.join(distance=4)
    client.world.data[0, 0, -1] = "a" * 2**14
    assert_unharmed(game, client)
    assert "too large" in client.refusals[0].reason
    assert_equal(client.world, game.world)


def test_a_client_cannot_write_lines_of_its_own_to_the_log(caplog):
    game = new_game()
    game.server.on_message(net_fuzzer.Note, print)
    game.server.check_login = lambda player: f"{player.password} is wrong"
    with caplog.at_level(logging.INFO, "voxelecs.net"):
        game.raw(hello=False).send(m.Hello(m.VERSION, "name", "a\nb"))
        game.tick()
    assert caplog.messages[-1].endswith("has left: a?b is wrong")


def test_a_record_limits_its_json_and_gives_the_lengths_of_its_data():
    writes = [DataWrite(ORIGIN, "1"), DataWrite(ORIGIN, '"abc"'), DataWrite((1, 0, 0), None)]
    data = EditRecord(writes, {}, "").to_bytes()
    total = len('{"source":"","blocks":[]}') + 6
    assert EditRecord.from_bytes(data, max_json=total).data_lengths == {ORIGIN: 5, (1, 0, 0): 0}
    with pytest.raises(FormatError, match="more than the limit"):
        EditRecord.from_bytes(data, max_json=total - 1)


# Bad servers


def chunk_with(*writes):
    return m.Chunk(ORIGIN, zlib.compress(struct.pack("<IH", 1, 0) + b"".join(map(encode_write, writes)), 1))


def test_a_client_leaves_a_server_that_breaks_the_protocol_and_can_join_again():
    game = new_game()
    client, told = game.join(distance=4), []
    client.on_disconnect.connect(told.append)
    fills = zlib.compress(encode_write(BoxWrite(ORIGIN, (1, 1, 1), 1)) * 1025)
    for reason, message in (
        ("malformed message", b"\xc1"),
        ("malformed message", Teleport(1, (float("inf"), 0.0, 0.0), None)),
        ("a message of over", bytes(2**24 + 1)),
        ("edit 7 out of turn", m.Verdict(7, None)),
        ("cannot be read", m.Chunk(ORIGIN, b"not zlib")),
        ("limit of 10,485,760 bytes", m.Chunk(ORIGIN, zlib.compress(bytes(11 * 2**20), 1))),
        ("limit of 4,096 writes", chunk_with(*[DataWrite(ORIGIN, "1")] * 4097)),
        ("1,024 writes", m.Writes([(ORIGIN, fills)])),
    ):
        game.network.connections[-1].peer.send(message if isinstance(message, bytes) else encode(message))
        game.tick()
        assert reason in client.reason
        assert told.pop() == client.reason
        game.finish(client.reconnect())
        game.settle(client)
    assert all(isinstance(event.error, net.NetworkError) for event in game.errors)
    assert_equal(client.world, game.world)


def test_a_client_reads_a_flood_over_many_ticks():
    game = new_game()
    client, moves = game.join(distance=4), []
    game.world.budget_ms = client.world.budget_ms = 0
    client.on_teleport.connect(moves.append)
    for _ in range(1000):
        client.end.peer.send(encode(Teleport(0, (0.0, 0.0, 0.0), None)))
    game.tick(10)
    assert 0 < len(moves) <= 10


def test_a_client_gives_up_on_a_silent_server(monkeypatch):
    game = new_game()
    client = game.join(distance=4, timeout=20)
    client.end.paused = True
    game.tick(18, dt=1)
    assert client.connected
    game.tick(4, dt=1)
    assert client.reason == "the server has been silent for 20 s"
    monkeypatch.setattr("voxelecs.features.net.clock.monotonic", itertools.count(step=0.01).__next__)
    joining = game.connect(timeout=1e-9)
    game.network.connections[-1].paused = True
    with pytest.raises(net.NetworkError, match="silent"):
        game.finish(joining)


def test_an_unavailable_chunk_is_reported_once():
    game = new_game()
    client = game.join(distance=4)
    client.end.peer.paused = True
    client.viewer.position = 160, 0, 0
    game.tick(5)
    for _ in range(9):
        client.end.peer.send(encode(m.Unavailable((10, 0, 0), "ReadFailed")))
    game.tick()
    assert [type(event.error) for event in game.errors] == [ChunkError]


def test_a_sky_that_is_far_above_does_not_fill_a_clients_memory():
    game = Game(Generator(lambda out, region: out.fill(region.z < 0), name="plain", sky_top=2**30))
    asked, on_want = [], game.server._end.handlers[m.Want]
    game.server._end.handlers[m.Want] = lambda player, want: (
        asked.extend(want.coords),
        on_want(player, want),
    )
    game.join(at=(8, 8, 0), distance=0, meshes=True)
    assert 100 < max(z for _, _, z in asked) < 140


@pytest.mark.parametrize(
    ("index", "value", "reason"),
    [
        (1, [[0, 0, 0], [0, 9, 9]], "bounds"),
        (1, [[0, 0, 0], [2**40, 9, 9]], "bounds"),
        (5, '{"name": "voxelecs.Flat", "version": 1, "parameters": {"block": "nothing"}}', "no block named"),
        (5, "[" * 5000, "generator"),
        (6, "0xg", "generator"),
    ],
    ids=["empty bounds", "far bounds", "unknown block", "deep identity", "seed"],
)
def test_a_wrong_welcome_fails_the_join(index, value, reason):
    game = new_game()
    joining, end = game.connect(), game.network.connections[-1].peer
    send = end.send

    def forge(data):
        if (message := msgpack.decode(data))[0] == m.Welcome.__struct_config__.tag:
            message[3][index] = value
        send(encode(message))

    end.send = forge
    with pytest.raises(net.NetworkError, match=reason):
        game.finish(joining)


# The fuzzers


@pytest.mark.parametrize(
    ("side", "kinds"),
    [
        ("server", "Hello Viewpoints Want Release Acknowledge Edit Move ToServer"),
        ("client", "Welcome ImagePart Generated Chunk Writes Verdict Time Entities Teleport ToClient"),
    ],
    ids=["server", "client"],
)
def test_mutated_messages_reach_the_handlers_and_do_no_harm(side, kinds):
    tally = net_fuzzer.Tally()
    for seed in range(40):
        net_fuzzer.play_round(side, seed, tally, is_brief=True)
        if not (missed := set(kinds.split()) - set(+tally.handled)) and seed >= 2:
            break
    assert not missed
