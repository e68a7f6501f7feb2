"""The multiplayer sample, over loopback."""

import contextlib
import socket
import struct
import zlib

import numpy as np
import pytest

from tests.support.editing import NAMES, PlainWorld, names_in, reordered_blocks
from voxelecs import Blocks, FormatError, Model, ThreadPoolManager, tick
from voxelecs.samples.multiplayer import CLIENT_BYTES, Client, Server, wait_until


@pytest.fixture
def pool():
    with ThreadPoolManager(1) as pool:
        yield pool


@pytest.fixture
def server(layered, pool):
    server = Server(layered(pool=pool))
    server.world.add_viewer((0, 0, 0), 16, meshes=False)
    yield server
    server.close()


@pytest.fixture
def join(layered, pool, server):
    def join(**options):
        client = Client(layered(pool=pool, **options), server.address)
        wait_until(lambda: client.caught_up or client.ended.done())
        return client

    return join


def synchronise(*clients):
    """Messages keep their order, so whoever has seen everyone's mark has seen all that came before."""
    marks = [(500, i, 0) for i in range(len(clients))]
    for _ in range(2):
        for mark, client in zip(marks, clients, strict=True):
            client.world.data[mark] = turn = clients[0].world.data.get(mark, 0) + 1
            wait_until(lambda: all(each.world.data.get(mark) == turn for each in clients))  # noqa: B023


def test_it_listens_on_loopback_alone(server):
    assert server.address[0] == "127.0.0.1"


def test_a_late_joiner_gets_what_was_built_and_what_is_built_meanwhile(server, join, layered, pool):
    plain, rng, first = PlainWorld((-20, -20, -20)), np.random.default_rng(0), join()
    for _ in range(25):
        plain.edit(first.world, rng)
    first.world[600, 0, 0] = "lamp"
    wait_until(lambda: server.world[600, 0, 0] == server.world.blocks["lamp"])
    late = Client(layered(reordered_blocks(), pool=pool, chunk_size=32), server.address)
    for _ in range(15):
        plain.edit(server.world, rng)
        tick(0)
    wait_until(lambda: late.caught_up)
    synchronise(first, late)
    for world in (server.world, first.world, late.world):
        plain.check(world)


@pytest.mark.parametrize("seed", range(3))
def test_conflicting_edits_end_in_the_servers_order(server, join, seed):
    clients, rng = [join(), join(blocks=reordered_blocks())], np.random.default_rng(seed)
    worlds, box = [server.world, *(client.world for client in clients)], ((12, 12, 12), (22, 22, 22))
    for world in worlds:
        names_in(world, *box)
    for _ in range(120):
        lo, world = rng.integers(12, 18, size=3), worlds[rng.integers(3)]
        if rng.random() < 0.1:
            world.undo()
        elif rng.random() < 0.4:
            world.data[lo] = int(rng.integers(3))
        else:
            world.edit.box(lo, lo + rng.integers(1, 5, size=3), NAMES[rng.integers(3)])
        if rng.random() < 0.2:
            tick(0)
    synchronise(*clients)
    for world in worlds[1:]:
        np.testing.assert_array_equal(names_in(world, *box), names_in(server.world, *box))
        assert world.data.within(*box) == server.world.data.within(*box)


def framed(message):
    return struct.pack("<I", len(message)) + message


def bytes_of(make_world, edit):
    world, records = make_world(), []
    world.on_edit.connect(records.append)
    edit(world)
    world.settle()
    return framed(records[0].to_bytes())


BAD = {
    "junk": lambda make: framed(b"not a record"),
    "oversized": lambda make: struct.pack("<I", CLIENT_BYTES + 1),
    "bomb": lambda make: framed(b"VXE\x01" + zlib.compress(bytes(4 * CLIENT_BYTES))),
    "large": lambda make: bytes_of(make, lambda w: w.edit.box((0, 0, 0), (65, 65, 65), "lamp")),
    "long": lambda make: bytes_of(make, lambda w: w.edit.box((0, 0, 0), (999, 1, 1), "lamp")),
    "new block": lambda make: bytes_of(make, lambda w: w.paste(Model([(0, 0, 0)], (9, 9, 9)), (0, 0, 0))),
}


@pytest.mark.parametrize("kind", BAD)
def test_a_bad_message_drops_that_client_alone(server, join, make_world, kind):
    clients, errors = [join(), join()], []
    server.world.on_error.connect(errors.append)
    with socket.create_connection(server.address) as bad:
        bad.sendall(BAD[kind](make_world))
        bad.setblocking(False)

        def dropped():
            with contextlib.suppress(BlockingIOError):
                try:
                    return bad.recv(65536) == b""
                except ConnectionError:
                    return True

        wait_until(dropped)
    synchronise(*clients)
    assert len(server.links) == 2
    assert not errors
    for world in (server.world, clients[0].world):
        PlainWorld((0, 0, 0), 8).check(world)


def test_a_client_learns_of_another_seed_and_of_the_servers_end(server, join):
    assert "seed" in str(join(seed=9).ended.result())
    client = join()
    server.close()
    wait_until(client.ended.done)
    assert isinstance(client.ended.result(), EOFError | OSError)


def test_a_late_joiner_gets_the_levels_of_a_liquid_that_spreads_on_the_server_alone(server, join):
    blocks = Blocks.default()
    for each in (blocks, server.world.blocks):
        each.add("oil", kind="liquid", color="orange")
    server.world.rules.spreading("oil")
    server.world[3, 3, 3], server.world[4, 3, 3] = "brick", "oil_3"
    client = join(blocks=blocks)
    assert client.caught_up
    assert [blocks.name(client.world[x, 3, 3]) for x in (3, 4)] == ["brick", "oil_3"]
    assert blocks.definition("oil_3").height == server.world.blocks.definition("oil_3").height


@pytest.mark.parametrize("is_late", [True, False])
def test_a_client_that_cannot_apply_a_record_ends_with_the_reason(server, join, layered, pool, is_late):
    server.world.blocks.add("ruby")
    client = None if is_late else join()
    server.world[3, 3, 3] = "ruby"
    client, errors = client or Client(layered(pool=pool), server.address), []
    client.world.on_error.connect(errors.append)
    server.world[40, 3, 3] = "brick"
    wait_until(client.ended.done)
    tick(0)
    assert "no block named 'ruby'" in str(client.ended.result())
    assert not client.caught_up
    assert len(errors) == 1
    wait_until(lambda: not server.links)


def test_a_program_may_set_caught_up(join):
    client = join()
    client.caught_up = False
    assert not client.caught_up


def test_a_client_that_cannot_read_a_record_ends_with_the_reason(server, join):
    client = join()
    next(iter(server.links)).send(b"not a record")
    wait_until(client.ended.done)
    assert isinstance(client.ended.result(), FormatError)
    assert not client.caught_up
