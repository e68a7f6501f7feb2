"""Random edits, refusals, moves, joins, leaves and delays. Once it is quiet, each client equals the server.

`python -m tests.features.net.test_state_machine FIRST END` runs a range of seeds.
"""

import contextlib
import itertools
import random
import sys
import tempfile
from pathlib import Path

import esper
import numpy as np
import pytest

import voxelecs
from tests.support.network import Game, assert_equal, name_at
from voxelecs import Blocks, Flat, NotArrived, net

PLACES = (0, 0, 0), (20, 4, 0), (-14, 18, 6), (90, 0, 0), (0, 0, 30)
OWN_BLOCKS = "brick", "glass", "planks", "log"
OWN_ROW = -7  # nobody else writes at this height, where each client has a voxel that only it edits


class RolledBack(Exception):
    pass


class Machine:
    def __init__(self, seed, folder):
        rng = self.rng = random.Random(seed)
        blocks = Blocks.default()
        self.names = ["air", "air", "stone", "lamp", "sand", "water"]
        if seed % 2:
            blocks.ensure("door"), blocks.ensure("fence")
            self.names += ["door", "door", "fence", "fence"]
        self.is_smooth = seed % 4 >= 2
        if self.is_smooth:
            self.names += [blocks.name(blocks.ensure(name)) for name in ("smooth_dirt", "smooth_sand")]
        path = folder / "world.db" if rng.random() < 0.5 else None
        limits = net.Limits(
            view_distance=24,
            simulation_distance=rng.choice((1, 24)),
            unacknowledged_chunks=rng.choice((2, 64)),
            edit_volume=3000,
            timeout=10**6,
        )
        self.game = Game(
            Flat(),
            world_options={"blocks": blocks, "path": path, "budget_ms": rng.choice((None, None, 0))},
            secret_seed=rng.random() < 0.3,
            limits=limits,
            check_edit=lambda player, record: "no lamps" if "lamp" in record.block_names else None,
        )
        if rng.random() < 0.5:
            self.game.world.rules.falling("sand")
        self.clients, self.joins, self.numbers = [], [], itertools.count()
        self.adopt(self.game.join(distance=12, timeout=10**6))

    def adopt(self, client):
        client.own_voxel, client.own_block = (next(self.numbers), 1, OWN_ROW), None
        self.clients.append(client)

    def step(self):
        rules = {
            self.client_edit: 10,
            self.own_edit: 5,
            self.server_edit: 6,
            self.tick: 14,
            self.run_job: 6,
            self.delay: 3,
            self.deliver: 6,
            self.move: 3,
            self.join: 1,
            self.leave: 0.3,
            self.cut: 0.5,
            self.add_block: 0.5,
            self.save: 0.5,
        }
        (rule,) = self.rng.choices(list(rules), list(rules.values()))
        rule(self.rng.choice(self.clients))
        for client in self.clients:
            if client.world.peek(*client.own_voxel) is None:
                client.own_block = None  # what comes back may be from before an edit that is on its way
            elif client.own_block is not None:
                assert name_at(client.world, *client.own_voxel) == client.own_block, "an edit flickered"

    def edit(self, world, near):
        rng = self.rng
        names = [name for name in self.names if name in world.blocks]
        x, y = (int(part) + rng.choice((-2, -1, 0, 1, 15, 16)) for part in near[:2])
        z, name = rng.choice((-1, 0, 0, 1, 14, 15, 16)), rng.choice(names)
        a, b, c = (rng.choice((1, 2, 3, 18)) for _ in range(3))
        match rng.randrange(14 if self.is_smooth else 10):
            case 0 | 1 | 2:
                world[x, y, z] = name
            case 3:
                world[x : x + a, y : y + b, z : z + c] = name
            case 4:
                ids = [world.blocks[name] for name in names if name not in ("door", "lamp")]
                world[x : x + a, y : y + b, z : z + 2] = np.random.default_rng(x & 7).choice(ids, (a, b, 2))
            case 5:
                world.edit.sphere((x, y, z + 3), 3, name)
            case 6 | 7:
                world.data[x, y, z] = {"n": rng.randrange(100)}
            case 8:
                with contextlib.suppress(RolledBack), world.batch():
                    for i in range(rng.choice((2, 20, 400))):
                        world[x + i % 20, y + i // 20, z] = rng.choice(names[:3])
                    if rng.random() < 0.5:
                        raise RolledBack
            case 9:
                world.undo()
            case 10 | 11:
                world.sculpt.add((x + 0.3, y, z + 1), 2.5, strength=rng.choice((None, 0.3)))
            case 12 | 13:
                world.sculpt.dig((x, y + 0.4, z + 1), 2, strength=rng.choice((None, 0.3)))

    def client_edit(self, client):
        with contextlib.suppress(NotArrived):
            self.edit(client.world, client.viewer.position)

    def own_edit(self, client):
        if client.connected and client.world.peek(*client.own_voxel) is not None:
            shown = name_at(client.world, *client.own_voxel)
            client.own_block = self.rng.choice([name for name in OWN_BLOCKS if name != shown])
            with client.world.batch(undoable=False):
                client.world[client.own_voxel] = client.own_block

    def server_edit(self, client):
        self.edit(self.game.world, self.rng.choice(PLACES))

    def tick(self, client):
        voxelecs.tick(0.05)
        for join in [join for join in self.joins if join[0].done()]:
            self.joins.remove(join)
            joining, end = join
            client = joining.result()
            client.end = end
            if client not in self.clients:
                client.viewer = client.world.add_viewer(
                    self.rng.choice(PLACES), 12, meshes=self.rng.random() < 0.2
                )
                client.world.on_error.connect(self.game.errors.append)
                client.on_refused.connect(lambda refusal: None)
                self.adopt(client)

    def run_job(self, client):
        for _ in range(min(self.rng.randrange(1, 6), len(self.game.pool.pending()))):
            self.game.pool.run_any(self.rng)

    def delay(self, client):
        end = self.rng.choice((client.end, client.end.peer))
        end.paused = not end.paused

    def deliver(self, client):
        self.rng.choice((client.end, client.end.peer)).deliver(self.rng.choice((1, 2, 10)))

    def move(self, client):
        client.viewer.position = self.rng.choice(PLACES)

    def join(self, client):
        if len(self.clients) + len(self.joins) < 4:
            self.joins.append((self.game.connect(timeout=10**6), self.game.network.connections[-1]))

    def is_playing(self, client):
        """A client that has just joined again has its old `end` until the next `tick`."""
        return client.connected and client.end.ended is None

    def leave(self, client):
        if len(self.clients) > 1 and self.is_playing(client):
            self.clients.remove(client)
            client.close()

    def cut(self, client):
        if self.is_playing(client):
            client.end.cut()
            client.own_block = None
            # A server that is behind would apply the old connection's edits after the new one's.
            while client.connected or client.id in [player.id for player in self.game.server.players]:
                voxelecs.tick(0)
            self.joins.append((client.reconnect(), self.game.network.connections[-1]))

    def add_block(self, client):
        name = f"ore_{len(self.game.world.blocks)}"
        self.game.world.blocks.add(name, color=(self.rng.random(), 0.5, 0.5))
        self.names.append(name)
        if self.rng.random() < 0.3:  # from now on, this client's ids differ from the server's
            client.world.blocks.add(f"own_{len(client.world.blocks)}", color="red")

    def save(self, client):
        self.game.world.save()

    def finish(self):
        for end in self.game.network.connections:
            end.paused = end.peer.paused = False
        while self.joins:
            self.tick(None)
        # A client that has left stays a player until the server has read all that it sent.
        self.game.until(lambda: len(self.game.server.players) == len(self.clients))
        self.game.tick(40, dt=0.2)  # the sand lands
        self.game.settle(*self.clients)
        assert self.game.errors == []
        for client in self.clients:
            assert (client.reason, client.unanswered_edits) == (None, 0)
            assert not client.world.chunks.count(voxelecs.Phase.FAILED)
            assert_equal(client.world, self.game.world)
            if client.own_block is not None:
                assert name_at(self.game.world, *client.own_voxel) == client.own_block, "an edit was lost"
        for client in self.clients:
            client.close()
        self.game.world.close()


def run(seed, folder, steps):
    machine = Machine(seed, folder)
    for _ in range(steps):
        machine.step()
    machine.finish()


@pytest.mark.parametrize("seed", range(6))
def test_every_client_ends_equal_to_the_server(seed, tmp_path):
    run(seed, tmp_path, 300)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(6, 26))
def test_longer_runs(seed, tmp_path):
    run(seed, tmp_path, 1000)


if __name__ == "__main__":
    for each in range(*map(int, sys.argv[1:])):
        print(each, flush=True)
        esper.switch_world(f"seed {each}")
        with tempfile.TemporaryDirectory() as temporary:
            run(each, Path(temporary), 1000)
