"""Mutation fuzzers for what a server and a client read from each other.

    python -m tests.support.net_fuzzer server|client SECONDS [SEED]

Most mutations are made inside a message's fields, and beneath zlib, JSON and nested MessagePack, so that they
reach the handlers of a real `Server` or `Client`. A fault names its round: with that as SEED, it comes first.
On Linux the command caps its own address space. It ends itself if a round hangs.
"""

import collections
import contextlib
import copy
import dataclasses
import faulthandler
import functools
import gc
import itertools
import json
import logging
import math
import random
import struct
import sys
import time
import zlib

import esper
import numpy as np
from msgspec import msgpack

from tests.features.net.test_blocks import use_every_feature
from tests.support import save_fuzzer
from tests.support.network import SIZE, Game, assert_equal
from voxelecs import (
    Blocks,
    ChunkError,
    EditRecord,
    Empty,
    Flat,
    FormatError,
    NotArrived,
    OutOfBounds,
    Planet,
    Terrain,
    VoxelWorld,
    net,
)
from voxelecs.features.net import messages as m
from voxelecs.features.net.blocks.receiver import BlockReceiver
from voxelecs.features.net.entities.messages import Move
from voxelecs.features.net.game_messages import ToServer
from voxelecs.features.net.joining import Joining
from voxelecs.features.net.protocol import read_from_client, read_from_server
from voxelecs.features.net.queues import NO_REASON
from voxelecs.features.net.wire import ProtocolError, encode
from voxelecs.generation.recipes.settings import Biome, Caves, Landform, Ore
from voxelecs.streaming.scheduler import Scheduler
from voxelecs.voxels.saving import bodies

ADDRESS_SPACE = 3 * 2**30
ROUND_SECONDS = 120

EDGES = [
    0,
    1,
    2,
    15,
    16,
    17,
    64,
    128,
    255,
    256,
    2048,
    36_000,
    2**16,
    2**20,
    2**26,
    2**30,
    2**31,
    2**32,
    2**53,
]
FLOATS = [
    0.0,
    -0.0,
    5e-324,
    1e-9,
    0.02,
    0.5,
    1.0,
    2.0,
    4.0,
    32.0,
    2048.0,
    2.0**30,
    1e18,
    1e308,
    math.inf,
    math.nan,
]
TEXTS = [
    "",
    "air",
    "stone",
    "door",
    "water",
    "#123456",
    "a\0\n",
    "é" * 33,
    "x" * 512,
    "x" * 1025,
    "[",
    "%s{0}",
]
SUFFIXES = ["@90", "@+x+y-z", "@", "[", "[open=true]", "[facing=up]", "/3", ":3", "*7", "f" * 900]
# MessagePack that no encoder writes: huge claimed lengths, deep nesting, an extension type and bad UTF-8.
RAW = [b"\xdd\xff\xff\xff\xff", b"\xdf\x7f\xff\xff\xff", b"\xc6\xff\xff\xff\xff", b"\x91" * 5000 + b"\0"]
RAW += [b"\x81\xa1a" * 5000 + b"\0", b"\xd4\x01\0", b"\xd6\xff\0\0\0\0", b"\xa2\xff\xfe", b"\xc1"]
NAMES = ["air", "stone", "sand", "water", "lamp", "glass", "door", "fence"]
NEAR = list(itertools.product((-1, 0), repeat=3))

SAME_IDS = np.arange(2**16, dtype=np.int32)
REPEATABLE = 11, 12, 12, 14, 14, 14  # the tags of chunks and writes, which can come again, by weight


@dataclasses.dataclass
class Note:
    text: str
    numbers: list[float]
    more: dict[str, tuple[int, bool]] | None = None


NOTE = Note("é", [1.5, -2.0], {"a": (1, True)})


class Tally:
    """What a run has done.

    Attributes:
        handled: By kind, the mutated or misplaced messages that reached a handler.
        outcomes: How often each thing came of such a message.
        slowest: The CPU seconds and the kind of the message that took longest.
    """

    def __init__(self):
        self.handled, self.outcomes, self.slowest = collections.Counter(), collections.Counter(), (0.0, "")
        self.forged, self.latest = set(), collections.deque(maxlen=3)
        self.is_forged = False  # of the message that was last read

    def note(self, data):
        self.forged.add(data)
        self.latest.append(data)

    def watch(self, handler):
        """The handler, counted and timed. Its last argument is the message."""

        def watched(*args):
            kind, start = type(args[-1]).__name__, time.thread_time()
            self.handled[kind] += self.is_forged
            self.is_forged = False
            try:
                return handler(*args)
            finally:
                self.slowest = max(self.slowest, (time.thread_time() - start, kind))

        return watched

    @contextlib.contextmanager
    def watching(self, owner, *names):
        with contextlib.ExitStack() as stack:
            for name in names:
                stack.callback(setattr, owner, name, getattr(owner, name))
                setattr(owner, name, self.watch(getattr(owner, name)))
            yield

    def watch_connection(self, end):
        receive = end.receive

        def watched():
            self.is_forged = (data := receive()) in self.forged
            return data

        end.receive = watched


# Mutations


def mutated(data, others, rng):
    if rng.random() < 0.15:
        return save_fuzzer.mutated(data, others, rng)
    tree = msgpack.decode(data)
    for _ in range(rng.choice((1, 1, 1, 2, 4))):
        tree = [tree[0], *_changed(tree[1:], rng)] if len(tree) > 1 else tree
    data = msgpack.encode(tree)
    return data.replace(b"\xa3RAW", rng.choice(RAW), 1)


def _changed(value, rng, inside=True):
    """A copy with one part changed. With `inside`, a list stays a list."""
    if isinstance(value, list | dict) and value and rng.random() < 0.93:
        value = copy.copy(value)
        key = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
        value[key] = _changed(value[key], rng, False)
        return value
    if not (inside and isinstance(value, list)) and rng.random() < (0.9 if value is None else 0.06):
        return rng.choice(
            (None, True, [], {}, b"", "RAW", [[0, 0, 0]] * 2, _number(1, rng), _real(1, rng), "x")
        )
    match value:
        case bool():
            return not value
        case int():
            return _number(value, rng)
        case float():
            return _real(value, rng)
        case str():
            return _text(value, rng)
        case bytes():
            return _bytes(value, rng)
        case list():
            many = (
                value[:1] * rng.choice((2, 16, 17, 64, 128, 129, 1024)) if len(repr(value)) < 999 else value
            )
            return rng.choice(([], value[1:], value[:-1], value[::-1], value + value[-1:], many))
        case dict():
            items = list(value.items())
            return dict(rng.choice((items[1:], [*items, (rng.choice(TEXTS), items[0][1] if items else 0)])))
    return value


def _number(value, rng):
    base = rng.choice((value, value, rng.choice(EDGES), rng.choice(EDGES), -rng.choice(EDGES), 2**64))
    return min(max(base + rng.choice((-1, 0, 1)), -(2**63)), 2**64 - 1)


def _real(value, rng):
    return rng.choice(
        (rng.choice(FLOATS), rng.choice(FLOATS), -rng.choice(FLOATS), value * rng.uniform(0, 3))
    )


def _text(text, rng):
    if text.startswith("{") and rng.random() < 0.9:
        with contextlib.suppress(ValueError, RecursionError):
            return _json(text, rng)
    return rng.choice((rng.choice(TEXTS), text + rng.choice(SUFFIXES), text[:-1], "-" + text))


def _json(text, rng):
    odd = rng.choice(("[" * 5000, "9" * 400, "9" * 5000, '"\\ud800"', "1e999"))
    return json.dumps(_changed(json.loads(text), rng), default=repr).replace('"RAW"', odd)


def _bytes(data, rng):
    magic = data[:4] if data.startswith(b"VXE") else b""
    if rng.random() < 0.95:
        with contextlib.suppress(zlib.error):
            return magic + zlib.compress(_body(zlib.decompress(data[len(magic) :]), bool(magic), rng), 1)
    if rng.random() < 0.7:
        with contextlib.suppress(ValueError, RecursionError, MemoryError):
            if len(data) < 999 and not any(raw[:5] in data for raw in RAW):
                changed = msgpack.encode(_changed(msgpack.decode(data), rng))
                return changed.replace(b"\xa3RAW", rng.choice(RAW), 1)
    return _body(data, False, rng)


def _body(plain, has_header, rng):
    if has_header and rng.random() < 0.25:
        with contextlib.suppress(ValueError, RecursionError, struct.error):
            end = 4 + struct.unpack_from("<I", plain)[0]
            header = _json(plain[4:end].decode(), rng).encode()
            return struct.pack("<I", len(header)) + header + plain[end:]
    start = plain.find(b"]}") + 2 if has_header and rng.random() < 0.9 else 0
    head, rest = plain[:start], plain[start:]
    if rng.random() < 0.6 or len(rest) < 8:
        return head + save_fuzzer.mutated(rest, [rest], rng)
    layout = rng.choice(("<i", "<i", "<b", "<f", "<d"))
    value = _real(1.0, rng) if layout == "<d" else rng.choice((-17, -1, 0, 1, 2, 15, 16, 127))
    part = struct.pack(layout, value)
    at = min(rng.choice((1 + 4 * rng.randrange(6), rng.randrange(len(rest)))), len(rest) - len(part))
    return head + rest[:at] + part + rest[at + len(part) :]


def forged(data, others, read, rng, tally):
    """A mutation. Most of those that the parser refuses are only counted, since each ends a connection."""
    while True:
        candidate = mutated(data, others, rng)
        try:
            read(candidate)
        except (ProtocolError, FormatError):
            tally.outcomes["refused by the parser"] += 1
            if rng.random() > 0.02:
                continue
        tally.note(candidate)
        return candidate


# What honest peers do


@functools.cache
def registry(has_states=True):
    """Do not change it. Blocks with states take most of a join's time."""
    blocks = Blocks()
    for name in NAMES[: None if has_states else -2]:
        blocks.ensure(name)
    return blocks


def edit(world, rng):
    x, y, z = (rng.choice((-16, -2, -1, 0, 1, 12)) for _ in range(3))
    name, side = rng.choice(NAMES), rng.choice((1, 2, 3))
    with contextlib.suppress(NotArrived, OutOfBounds):
        if name not in world.blocks or world.blocks.is_placeholder(name):
            return
        match rng.randrange(6):
            case 0:
                world[x, y, z] = name
            case 1:
                world[x : x + side, y : y + 3, z : z + side] = name
            case 2:
                ids = np.random.default_rng(rng.randrange(99)).integers(len(world.blocks), size=(side, 2, 3))
                world[x : x + side, y : y + 2, z : z + 3] = ids
            case 3:
                world.edit.sphere((x, y, z), side, name)
            case 4:
                world.set_many([(x, y, z), (x + 1, y, z + 2), (y, x, z)], name)
            case 5:
                with world.batch():
                    world[x, y, z] = name
                    world.data[x, y, z] = {"n": [rng.randrange(9), "é", None]}


@functools.cache
def client_messages():
    """Some valid messages of each kind."""
    records, rng = [], random.Random(0)
    with VoxelWorld(Flat(), blocks=registry().copy(), chunk_size=16, light=False) as world:
        world.on_edit.connect(records.append)
        for _ in range(200):
            edit(world, rng)
        world.settle()
    kinds = [
        [m.Hello(m.VERSION, "name", "password")],
        [m.Viewpoints([((0.5, 1.5, 2.5), 16.0)] * count) for count in (1, 2)],
        [m.Want(NEAR[:count], whole) for count in (1, 8) for whole in (False, True)],
        [m.Release(NEAR[:1])],
        [m.Acknowledge(0)],
        [Move(0, 50, 50, 9000, jumped, (1.5, 2.5, 3.0)) for jumped in (False, True)],
        [ToServer("Note", msgpack.encode(NOTE))],
        *[[m.Edit(1, record.to_bytes()) for record in records]] * 6,
    ]
    return [list(map(encode, kind)) for kind in kinds]


@functools.cache
def identities():
    biome = Biome("a", "sand", ["stone"], strata=["glass"], plants={"lamp": 0.1}, height=(0, 9), lid="glass")
    stages = {"height": Landform(relief=0.5), "caves": Caves(tunnels=2), "ores": [Ore("lamp", (2, 9))]}
    stages |= {"biomes": [biome, Biome("b")], "depth": 20, "rock": "sand", "water": 1, "params": [1.0]}
    made = (
        Empty(),
        Flat(3, "sand"),
        Flat(3, 1),
        Terrain(),
        Terrain(sky_top=40, **stages),
        Planet(99, **stages),
    )
    heightmap = {"name": "voxelecs.Heightmap", "version": 1, "parameters": {}}
    return [json.dumps(each) for each in (heightmap, *[generator.identity() for generator in made])]


def new_game(rng, has_states):
    bounds = rng.choice((None, None, ((-20, -20, -20), (20, 20, 20))))
    world = {"blocks": registry(has_states).copy(), "bounds": bounds}
    limits = net.Limits(
        view_distance=24, unacknowledged_chunks=2**20, simulation_distance=rng.choice((1, 16)), timeout=10**6
    )
    game = Game(world_options=world, limits=limits, secret_seed=rng.random() < 0.3)
    game.server.replicate(Note)
    game.server.on_message(Note, lambda player, note: game.server.broadcast(note))
    return game


def listen(client):
    client.replicate(Note)
    client.on_message(Note, lambda note: None)
    client.on_refused.connect(lambda refusal: None)


# The fuzzers. Each plays one round.


def fuzz_server(rng, tally, is_brief):
    game = new_game(rng, rng.random() < 0.7)
    server, kinds = game.server, client_messages()
    others = list(itertools.chain(*kinds))
    server._end.handlers = {kind: tally.watch(handler) for kind, handler in server._end.handlers.items()}
    server.check_login = lambda player: tally.handled.update(Hello=tally.is_forged)
    if rng.random() < 0.5:
        game.world.rules.falling("sand")
    listen(honest := game.join(timeout=10**6))
    for _ in range(10 if is_brief else 50):
        peer = game.raw(hello=False)
        tally.watch_connection(peer.connection.peer)
        for data in kinds[0][0], kinds[1][0], kinds[2][-1]:
            peer.send(forged(data, others, read_from_client, rng, tally) if rng.random() < 0.1 else data)
        for _ in range(30):
            if peer.connection.ended is not None:
                break
            for _ in range(rng.choice((1, 4, 12))):
                data = rng.choice(rng.choice(kinds[rng.random() > 0.1 :]))
                peer.send(forged(data, others, _read_with_record, rng, tally) if rng.random() < 0.8 else data)
            if rng.random() < 0.1:
                edit(honest.world, rng)
            game.tick()
            peer.received(m.Welcome)  # all that it is sent must be valid
        tally.outcomes["dropped" if peer.connection.ended else "stayed"] += 1
        assert peer.connection.ended != NO_REASON
        peer.connection.close("done")
    game.settle(honest)
    assert honest.connected, honest.reason
    assert [player.id for player in server.players] == [honest.id]
    assert_equal(honest.world, game.world)
    return game.errors


def _read_with_record(data):
    if isinstance(message := read_from_client(data), m.Edit):
        EditRecord.from_bytes(message.record)


def fuzz_client(rng, tally, is_brief):
    with tally.watching(BlockReceiver, "apply"), tally.watching(Joining, "_finish"):
        return _fuzz_client(rng, tally, is_brief)


def _fuzz_client(rng, tally, is_brief):
    is_varied = rng.random() < 0.25 and not is_brief
    game = new_game(rng, rng.random() < 0.15 and not is_brief)
    game.server._end.handlers[m.Acknowledge] = lambda player, message: None  # it gets forged chunks too
    changes = use_every_feature(game.world.blocks) if is_varied else iter(())
    collections.deque(itertools.islice(changes, rng.randrange(30)), 0)
    entity = esper.create_entity(NOTE, net.Replicated((1, 2, 3), world=game.world))
    seen, errors, client = collections.defaultdict(list), [], None
    for _ in range(15):
        if client is not None and rng.random() < 0.5:
            client.close()
            client = None
        joining = game.connect(budget_ms=rng.choice((None, 0))) if client is None else client.reconnect()
        _forge_messages(game.network.connections[-1], seen, rng, tally, is_brief)
        game.until(joining.done)
        if (error := joining.exception()) is not None:
            if not (isinstance(error, net.NetworkError) and str(error)):
                raise error
            tally.outcomes["failed to join"] += 1
            continue
        if client is None:
            listen(client := joining.result())
            client._end.handlers = {
                kind: tally.watch(handler) for kind, handler in client._end.handlers.items()
            }
            client.world.on_error.connect(errors.append)
            client.world.add_viewer(client.spawn, 8, meshes=rng.random() < 0.3)
        for _ in range(15):
            if client.connected:
                for _ in range(4):
                    _play(game, client, entity, changes, rng)
                game.tick()
        tally.outcomes["stayed" if client.connected else "left"] += 1
        assert client.reason not in ("", NO_REASON)
        client.disconnect()
        game.tick(2)
    told = [event for event in errors if not isinstance(event.error, net.NetworkError)]
    return game.errors + [event for event in told if type(event.error) is not ChunkError]


def _forge_messages(end, seen, rng, tally, is_brief):
    """Stand between the server and a client, changing some messages and repeating others out of turn."""
    send, stage = end.peer.send, rng.choice(("blocks", "welcome", "welcome", "play", "play", "play"))
    target, tags = rng.choice([None, *seen]), set()
    repeats = stage == "play" and rng.random() < 0.7
    seen.setdefault(13, [encode(m.Unavailable((0, 0, 0), "ReadFailed"))])
    seen.setdefault(28, [encode([28, "there are too many blocks"])])
    tally.watch_connection(end)

    def forge(data):
        tag = data[1]
        seen[tag] = [*seen[tag][-20:], data]
        tags.add(tag)
        if tag == 10 and stage == "welcome":
            return send(_forged_welcome(data, rng, tally, is_brief))
        if tag == 10 or not (stage == "play" if 10 in tags else stage == "blocks"):
            return send(data)
        if rng.random() < 0.03:
            tally.note(extra := rng.choice(seen[rng.choice(list(seen))]))
            send(extra)
        for _ in range(rng.choice((0, 2, 6)) * repeats):
            if kind := seen.get(rng.choice(REPEATABLE + (30,) * (30 in tags)), [])[-6:]:
                send(forged(rng.choice(kind), kind, _read_with_bodies, rng, tally))
        if rng.random() < (0.9 if tag == target else 0.02 if repeats else 0.1):
            data = forged(data, seen[tag], read_from_server, rng, tally)
        return send(data)

    end.peer.send = forge


def _read_with_bodies(data):
    match message := read_from_server(data):
        case m.Chunk():
            bodies.decode_chunk(message.coord, SIZE, message.body, SAME_IDS)
        case m.Writes():
            for coord, body in message.parts:
                bodies.decode_pending(coord, SIZE, body, SAME_IDS)


def _forged_welcome(data, rng, tally, is_brief):
    welcome = msgpack.decode(data)
    land = welcome[3]
    if rng.random() < 0.7:
        land[5:] = rng.choice(identities()[: 4 if is_brief else None]), "0x1"
    if rng.random() < 0.5 and land[5]:
        land[5] = _json(land[5], rng)
        tally.note(data := encode(welcome))
        return data
    return forged(encode(welcome), [data], read_from_server, rng, tally)


def _play(game, client, entity, changes, rng):
    match rng.randrange(9):
        case 0 | 1:
            edit(game.world, rng)
        case 2 | 3:
            edit(client.world, rng)
        case 4:
            next(changes, None)
        case 5:
            esper.add_component(entity, Note("x", [rng.random()]))
            esper.component_for_entity(entity, net.Replicated).position = rng.choice((1, 2, 300)), 0, 0
        case 6:
            client.send(NOTE)
        case 7:
            for player in game.server.players:
                player.teleport((rng.choice((0, 1, 40)), 0, 0), rng.choice((None, 90)))
        case 8:
            game.server.sky.time_of_day = rng.random()
    for _, remote in client.entities:
        assert all(map(math.isfinite, (*remote.position, *remote.velocity, remote.heading)))


FUZZERS = {"server": fuzz_server, "client": fuzz_client}


def play_round(name, seed, tally, is_brief=False):
    """Raises whatever has left a tick, or has gone to `on_error` and should not have.

    A brief round uses no generator that must be compiled.
    """
    outer, context = esper.current_world, f"fuzzer {seed}"
    esper.switch_world(context)
    try:
        for event in FUZZERS[name](random.Random(seed), tally, is_brief):
            raise event.error
    except Exception as error:
        latest = [data[:300] for data in tally.latest]
        raise AssertionError(f"a fault in round {seed}, whose last forged messages were {latest}") from error
    finally:
        for entry in tuple(getattr(Scheduler.find(), "worlds", ())):
            entry.world.close(save=False)
        tally.forged.clear()
        esper.switch_world(outer)
        esper.delete_world(context)


def main(name, seconds, seed=0):
    if sys.platform == "linux":
        import resource

        resource.setrlimit(resource.RLIMIT_AS, (ADDRESS_SPACE, ADDRESS_SPACE))
    logging.disable()
    tally, end, first = Tally(), time.monotonic() + float(seconds), int(seed)
    for seed in itertools.takewhile(lambda _: time.monotonic() < end, itertools.count(first)):
        faulthandler.dump_traceback_later(ROUND_SECONDS, exit=True)
        play_round(name, seed, tally)
        if seed == first + 9:
            tally.slowest = 0.0, ""  # until now, kernels were being loaded
            gc.freeze()  # or a full collection would be the slowest message
    faulthandler.cancel_dump_traceback_later()
    print(f"rounds {first} to {seed}: {dict(tally.outcomes)}\nhandled: {dict(tally.handled.most_common())}")
    print(f"slowest message: {tally.slowest[1]}, {tally.slowest[0] * 1000:.1f} ms")
    if sys.platform == "linux":
        print(f"peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10} MiB")


if __name__ == "__main__":
    main(*sys.argv[1:])
