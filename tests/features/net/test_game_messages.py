"""A game's typed messages."""

from dataclasses import dataclass, make_dataclass
from typing import Any

import numpy as np
import pytest
from msgspec import msgpack

from tests.support.network import Game
from voxelecs import net
from voxelecs.features.net import game_messages
from voxelecs.features.net.game_messages import ToClient, ToServer


@dataclass
class Chat:
    text: str


@dataclass
class Anything:
    value: Any


@dataclass
class Throw:
    force: float

    def __post_init__(self):
        if not 0 <= self.force <= 1:
            raise RuntimeError("too hard")


@pytest.fixture
def game():
    return Game()


def join(game, **options):
    client = game.finish(game.connect(**options))
    client.world.on_error.connect(game.errors.append)
    return client


def nested(depth):
    return [nested(depth - 1)] if depth else 0


def test_messages_go_both_ways_in_order(game):
    ann, bob, heard = join(game, name="Ann"), join(game, name="Bob"), {"Ann": [], "Bob": []}
    ann.on_message(Chat, lambda chat: heard["Ann"].append(chat.text))
    bob.on_message(Chat, lambda chat: heard["Bob"].append(chat.text))
    game.server.on_message(Chat, lambda who, chat: game.server.broadcast(Chat(f"{who.name}: {chat.text}")))
    ann.send(Chat("one"))
    ann.send(Chat("two"))
    game.tick(2)
    game.server.players[1].send(Chat("sent"))
    game.server.broadcast(Chat("chosen"), to=game.server.players[:1])
    game.tick()
    assert heard == {"Ann": ["Ann: one", "Ann: two", "chosen"], "Bob": ["Ann: one", "Ann: two", "sent"]}


def test_arrays_and_values_at_the_depth_limit_arrive(game):
    client, heard = join(game), []
    game.server.on_message(Anything, lambda _, message: heard.append(message.value))
    client.send(Anything(np.arange(6.0).reshape(2, 3)))
    client.send(Anything(nested(31)))
    game.tick()
    assert heard[0].tolist() == [[0, 1, 2], [3, 4, 5]]
    assert heard[1] == nested(31)


def test_messages_wait_for_their_handlers_and_keep_their_order(game):
    first = [Chat("a"), Throw(1.0), Chat("b")]
    game.server.on_join.connect(lambda player: [player.send(each) for each in first])
    client, heard = join(game), []
    game.tick(5)
    game.server.broadcast(Throw(0.5))
    client.on_message(Throw, heard.append)
    client.on_message(Chat, heard.append)
    game.tick(2)
    assert heard == [*first, Throw(0.5)]
    game.tick(4, dt=1)
    assert not game.errors


def test_the_last_words_before_a_kick_arrive(game):
    game.server.on_join.connect(lambda player: (player.send(Chat("bye")), player.kick("closed")))
    client, heard = join(game), []
    game.tick(2)
    client.on_message(Chat, heard.append)
    game.tick()
    assert (heard, client.reason) == ([Chat("bye")], "closed")
    with pytest.raises(net.NetworkError, match="closed"):
        client.send(Chat("hello?"))


def test_unhandled_messages_are_reported_once_and_bounded(game, monkeypatch):
    monkeypatch.setattr(game_messages, "MAX_HELD", 5)
    client = join(game)
    for _ in range(5):
        game.server.broadcast(Chat("a"))
        game.tick(dt=1)
    assert ["'Chat'" in str(event.error) for event in game.errors] == [True]
    assert client.connected
    game.server.broadcast(Chat("a"))
    game.tick()
    assert "too many messages" in client.reason


def test_messages_that_have_a_handler_do_not_pile_up_behind_held_ones(game, monkeypatch):
    monkeypatch.setattr(game_messages, "MAX_HELD", 5)
    client, heard, chats = join(game), [], [Chat(str(number)) for number in range(20)]
    game.server.broadcast(chats[0])
    game.tick()
    client.on_message(Chat, heard.append)
    for chat in chats[1:]:
        game.server.broadcast(chat)
    game.tick()
    assert (client.reason, heard) == (None, chats)


def test_a_handler_that_raises_drops_nobody(game):
    client = join(game)
    game.server.on_message(Chat, lambda player, chat: (player.send(chat), 1 / 0))
    client.on_message(Chat, lambda chat: [][0])
    client.send(Chat("a"))
    game.tick(2)
    assert [type(event.error) for event in game.errors] == [ZeroDivisionError, IndexError]
    assert client.connected


def test_the_sender_is_told_of_a_bad_message(game):
    client = join(game)
    (player,) = game.server.players
    for send, most in ((client.send, 2**14), (player.send, 2**18), (game.server.broadcast, 2**18)):
        for message, error, cause in (
            ("text", TypeError, "instance of a dataclass"),
            (Chat, TypeError, "instance of a dataclass"),
            (Chat(3), TypeError, r"Chat\.text: Expected `str`"),
            (Anything(object()), TypeError, "Anything.value"),
            (Chat("x" * most), ValueError, f"limit is {most:,}"),
            (Anything(nested(32)), ValueError, "nested"),
            (make_dataclass("Chat", [])(), ValueError, "belongs to"),
        ):
            with pytest.raises(error, match=cause):
                send(message)
    game.tick(2)
    assert client.connected


VALUE = b"\x81\xa5value"
INVALID = {
    "type": ("Chat", msgpack.encode({"text": 1}), "invalid Chat: Expected `str`"),
    "missing": ("Chat", b"\x80", "missing required field"),
    "garbage": ("Chat", b"\xc1", "invalid Chat"),
    "empty": ("Chat", b"", "invalid Chat"),
    "post_init": ("Throw", msgpack.encode({"force": 2.0}), "too hard"),
    "deep": ("Anything", VALUE + b"\x91" * 40 + b"\x00", "nested"),
    "very deep": ("Anything", VALUE + b"\x91" * 16_000 + b"\x00", "nested"),
    "long array": ("Anything", VALUE + b"\xdd\xff\xff\xff\xff", "invalid Anything"),
    "objects": ("Anything", VALUE + msgpack.encode(msgpack.Ext(1, msgpack.encode(("O", [0], b"")))), "dtype"),
    "size": ("Chat", msgpack.encode({"text": "x" * 2**18}), "malformed"),
}


@pytest.mark.parametrize("case", [*INVALID, "unknown"])
def test_an_invalid_or_unknown_message_drops_its_client(game, case):
    name, fields, reason = INVALID.get(case, ("Other", b"\x80", "no handler for the message 'Other'"))
    peer, heard = game.raw(), []
    for kind in (Chat, Anything, Throw):
        game.server.on_message(kind, lambda _, message: heard.append(message))
    peer.send(ToServer(name, fields[:20_000]))
    game.tick()
    assert reason in peer.connection.ended
    assert not heard


@pytest.mark.parametrize("is_held", [False, True])
@pytest.mark.parametrize("case", ["type", "very deep", "size"])
def test_a_client_leaves_after_an_invalid_message(game, case, is_held):
    name, fields, reason = INVALID[case]
    client, heard = join(game), []
    game.server.players[0].link.send(ToClient(name, fields))
    game.tick(is_held)
    for kind in (Chat, Anything):
        client.on_message(kind, heard.append)
    game.tick()
    assert reason in client.reason
    assert (len(game.errors), heard) == (1, [])
