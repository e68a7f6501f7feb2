"""A server and its clients over a `MemoryNetwork`, on a pool whose jobs the test runs."""

import numpy as np

import voxelecs
from voxelecs import ChunkFlag, Flat, VoxelWorld, net
from voxelecs.features.net import messages
from voxelecs.features.net.limits import CLIENT_CONNECTION
from voxelecs.features.net.protocol import read_from_server
from voxelecs.features.net.wire import encode
from voxelecs.testing import ManualPool

SIZE = 16


class Game:
    """`world` is the server's. Whatever any world reports is in `errors`."""

    def __init__(self, generator=None, *, world_options=None, **options):
        self.pool, self.network, self.errors = ManualPool(), net.MemoryNetwork(), []
        self.budget_ms = (world_options or {}).get("budget_ms")
        defaults = {"chunk_size": SIZE, "view_distance": 16, "pool": self.pool, "budget_ms": None}
        self.world = VoxelWorld(generator or Flat(), **defaults | (world_options or {}))
        self.world.on_error.connect(self.errors.append)
        self.server = net.Server(self.world, network=self.network, **options)

    def tick(self, count=1, dt=0.05):
        for _ in range(count):
            voxelecs.tick(dt)
            self.pool.run_all()

    def until(self, done, ticks=30000):
        for _ in range(ticks):
            if done():
                return
            self.tick(dt=0.001)
        raise AssertionError(f"{done} was not true within {ticks} ticks")

    def connect(self, **options):
        defaults = {"network": self.network, "pool": self.pool, "budget_ms": self.budget_ms}
        return net.connect(self.server.address, **defaults | options)

    def finish(self, joining):
        self.until(joining.done)
        return joining.result()

    def join(self, at=(0, 0, 0), distance=16, meshes=False, **options):
        """A client that has its chunks. Its viewer is its `viewer`, and its end of the link is its `end`."""
        joining, end = self.connect(**options), self.network.connections[-1]
        client = self.finish(joining)
        client.world.on_error.connect(self.errors.append)
        client.viewer, client.end = client.world.add_viewer(at, distance, meshes=meshes), end
        client.refusals = []
        client.on_refused.connect(client.refusals.append)
        self.settle(client)
        return client

    def settle(self, *clients):
        """Tick until the server and these clients have had nothing to do for a few ticks."""
        worlds = [self.world, *[client.world for client in clients]]
        calm = []

        def is_quiet():
            calm.append(all(world.settled for world in worlds))
            return calm[-4:] == [True] * 4

        self.until(is_quiet)

    def raw(self, *, hello=True):
        """A peer that sends whatever the test likes. It has logged in, unless `hello` is false."""
        peer = RawPeer(self.network.connect(self.server.address, CLIENT_CONNECTION))
        if hello:
            peer.send(messages.Hello(messages.VERSION, "raw", ""))
            self.until(lambda: peer.received(messages.Welcome))
        return peer


class RawPeer:
    def __init__(self, connection):
        self.connection, self.messages = connection, []

    def send(self, message):
        self.connection.send(message if isinstance(message, bytes) else encode(message))

    def received(self, kind):
        """All the messages of a class so far."""
        while (data := self.connection.receive()) is not None:
            self.messages.append(read_from_server(data))
        return [message for message in self.messages if isinstance(message, kind)]


def loaded(world):
    return [
        tuple(coord)
        for coord in world.chunks.coords_of(world.chunks.select(having=ChunkFlag.LOADED)).tolist()
    ]


def name_at(world, *voxel):
    return world.blocks.name(world[voxel])


def assert_equal(client, server):
    """Wherever the client's world has chunks, it has the server's blocks, density and voxel data."""
    coords, size = set(loaded(client)), client.chunk_size
    assert coords
    theirs, ours = (np.array([w.blocks.name(i) for i in range(len(w.blocks))]) for w in (server, client))
    for x, y, z in coords:
        lo, hi = np.multiply((x, y, z), size), np.multiply((x + 1, y + 1, z + 1), size)
        assert client.data.within(lo, hi) == server.data.within(lo, hi)
        for axis, (i, j) in enumerate(((1, 0), (0, 1))):  # a fence there may follow a chunk that is not held
            lo[axis] += (x - i, y - j, z) not in coords
            hi[axis] -= (x + i, y + j, z) not in coords
        box = tuple(map(slice, lo.tolist(), hi.tolist()))
        if server.blocks.catalog.builder.has_smooth:
            assert np.array_equal(client.density[box], server.density[box])
        have, want = client[box], server[box]
        if not np.array_equal(have, want) or not np.array_equal(theirs, ours):
            wrong = np.argwhere(ours[have] != theirs[want])
            assert not len(wrong), (
                f"{wrong[0] + lo}: {ours[have][tuple(wrong[0])]}, not {theirs[want][tuple(wrong[0])]}"
            )
