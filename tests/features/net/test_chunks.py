import math

import esper
import numpy as np
import pytest

import voxelecs
from tests.support.network import SIZE, Game, assert_equal, loaded, name_at
from tests.support.world_model import Radial, ball
from voxelecs import ChunkSource, Flat, NotArrived, Phase, PoolCategory, UsageError, VoxelWorld, net
from voxelecs.features.net import messages
from voxelecs.storage.palette_chunk import PaletteChunk


def test_a_chunk_that_has_not_arrived_is_neither_read_nor_written():
    game = Game()
    world = game.join().world
    for call in (
        lambda: world[500, 0, 0],
        lambda: world[0:100, 0, 0],
        lambda: world.data.get((500, 0, 0)),
        lambda: world.edit.box((0, 0, 0), (100, 1, 1), "brick"),
    ):
        with pytest.raises(NotArrived, match="has not arrived"):
            call()
    assert (world.peek(500, 0, 0), world[0, 0, 0], world.light_at(500, 0, -5)[0]) == (None, 0, 15)
    game.tick(3)
    assert (game.world[0, 0, 0], world.settled) == (0, True)


def test_light_is_put_right_when_chunks_arrive():
    game = Game()
    world = game.join().world
    assert world.light_at(200, 0, -5)[0] == 15
    world.add_viewer((200, 0, 0), 16, meshes=False)
    game.tick(8)
    assert world.light_at(200, 0, -5)[0] == 0


def test_only_edited_chunks_travel_whole():
    game = Game()
    game.world[1, 1, 1] = "brick"
    peer = game.raw()
    peer.send(messages.Viewpoints([((0, 0, 0), 16)]))
    peer.send(messages.Want([(0, 0, -1), (0, 0, 0), (1, 0, 0)], False))
    game.tick(3)
    assert [chunk.coord for chunk in peer.received(messages.Chunk)] == [(0, 0, 0)]
    assert peer.received(messages.Generated)[0].coords == [(0, 0, -1), (1, 0, 0)]


def test_chunks_come_nearest_first_with_few_unacknowledged():
    game = Game(secret_seed=True, limits=net.Limits(unacknowledged_chunks=5))
    client, arrivals = game.join(distance=0), []
    client.world.changes.arrived.connect(lambda batch: arrivals.extend(batch.coords.tolist()))
    client.viewer.position, client.viewer.distance, client.end.paused = (1008, 8, 8), 40, True
    game.tick(10)
    assert 5 <= client.end.in_transit <= 7  # with the time of day
    client.end.paused = False
    game.settle(client)
    distances = [math.dist(coord, (62.5, 0, 0)) for coord in arrivals]
    assert len(distances) > 100
    assert max(distances[:20]) < min(distances[-20:])


def test_a_save_is_served_without_loading_it(tmp_path):
    with VoxelWorld(Flat(), chunk_size=SIZE, path=tmp_path / "a.db") as world:
        world[38, 0, 0:20] = "log"
        world.data[38, 0, 3] = {"text": "hello"}
    game = Game(world_options={"path": tmp_path / "a.db"}, limits=net.Limits(simulation_distance=1))
    client = game.join(at=(8, 8, 8), distance=32)
    assert game.world.peek(38, 0, 3) is None
    assert client.world.data[38, 0, 3] == {"text": "hello"}
    assert_equal(client.world, game.world)


def test_the_server_caps_the_distance_and_number_of_viewers(caplog):
    game = Game(limits=net.Limits(viewers=2, view_distance=20))
    client = game.join(distance=200)
    second, _ = (client.world.add_viewer((x, 0, 0), 8, meshes=False) for x in (1000, 2000))
    game.settle(client)
    assert [(v.position[0], v.distance) for v in game.server.players[0].viewers] == [(0, 20), (1000, 8)]
    assert {x for x, _, _ in loaded(client.world)} == {-2, -1, 0, 1, 61, 62, 63}
    assert "only 2 viewers" in caplog.text
    second.remove()
    game.settle(client)
    assert client.world[2000, 0, -1] != 0
    client.close()
    game.settle()
    assert len(game.world.chunks) == 0


def test_a_client_keeps_within_the_chunks_that_it_may_hold(caplog):
    game = Game(limits=net.Limits(held_chunks=20))
    client = game.join(distance=30)
    assert (len(loaded(client.world)), client.connected) == (20, True)
    assert "only 20 chunks" in caplog.text


def test_ready_fetches_a_box_far_from_any_viewer():
    game = Game()
    game.world[-700, 40, 3] = "lamp"
    client = game.join()
    future = client.world.ready((-720, 30, 0), (-690, 50, 10), meshes=True)
    game.until(future.done)
    assert (future.result(), name_at(client.world, -700, 40, 3)) == (None, "lamp")


def test_edits_go_only_to_clients_that_hold_the_chunk():
    game = Game()
    near, far = game.join(), game.join(at=(1000, 0, 0))
    before = [player.bytes_sent for player in game.server.players]
    game.world[0:9, 0:9, 0] = "brick"
    game.tick(2, dt=0)
    assert [p.bytes_sent > sent for p, sent in zip(game.server.players, before, strict=True)] == [True, False]
    far.viewer.position, near.viewer.position = (0, 0, 0), (1000, 0, 0)
    game.settle(near, far)
    assert name_at(far.world, 8, 8, 0) == "brick"
    assert near.world.peek(8, 8, 0) is None


def test_writes_made_while_a_chunk_is_encoded_or_generated_follow_it():
    game = Game()
    game.world[100, 0, 0] = "log"
    client = game.join()
    client.viewer.position = (100, 0, 0)
    for z in range(1, 9):  # no job runs meanwhile
        game.world[100, 0, z] = game.world[100, 0, -z] = "brick"
        voxelecs.tick(0)
    assert client.world.peek(100, 0, 0) is None
    game.settle(client)
    assert_equal(client.world, game.world)


def test_a_huge_edit_arrives_as_whole_chunks():
    game = Game(world_options={"chunk_size": 64})
    client, edits = game.join(), []
    client.world.changes.edited.connect(edits.extend)
    game.world[0:64, 0:64, 0:32] = np.random.default_rng(0).integers(0, 5, (64, 64, 32))
    game.settle(client)
    assert [(edit.lo, edit.hi) for edit in edits] == [((0, 0, 0), (64, 64, 32))]
    assert_equal(client.world, game.world)


def test_a_rolled_back_write_to_an_unloaded_chunk_reaches_nobody():
    game = Game(limits=net.Limits(simulation_distance=1))
    client = game.join(at=(8, 8, 8), distance=32)
    with pytest.raises(KeyError), game.world.batch():  # noqa: PT012
        game.world[35, 0, 0] = "brick"
        raise KeyError
    game.settle(client)
    assert client.world[35, 0, 0] == 0


def test_states_doors_and_block_updates_arrive():
    game = Game()
    client, world = game.join(), game.world
    world.blocks.add("lava", kind="liquid", color="orange")
    world.rules.spreading("lava"), world.rules.falling("sand")
    world[8, 8, 0], world[-5, -5, 6], world[-9, 3, 15] = "lava", "sand", world.blocks.ensure("door")
    world.set_state((-9, 3, 15), open=True)
    game.tick(60)
    assert name_at(client.world, 9, 8, 0).startswith("lava")
    assert name_at(client.world, -5, -5, 0) == "sand"
    assert client.world.blocks.properties(client.world[-9, 3, 16])["open"] is True
    world[-9, 3, 15] = "air"  # its other half is in the chunk above
    game.settle(client)
    assert client.world[-9, 3, 16] == 0
    assert_equal(client.world, world)


@pytest.mark.parametrize("generator", [Flat(), Radial(ball, sky_top=96)], ids=["flat", "radial"])
def test_meshes_are_shaded_by_what_is_far_out_of_view(generator):
    game = Game(generator)
    game.world[-40:40, -40:40, 90] = "stone"
    client = game.join(at=(0, 0, 12), distance=8, meshes=True)
    assert not client.world.chunks.count(Phase.FAILED)
    assert client.world.light_at(0, 0, 12) == game.world.light_at(0, 0, 12)
    assert client.world.peek(0, 0, 90) == game.world.blocks["stone"]


def test_far_tiles_are_made_by_the_client():
    game = Game(limits=net.Limits(view_distance=32))
    client = game.join(distance=None, meshes=True, far_distance=128)
    assert max(x for x, _, _ in loaded(client.world)) <= 5
    tiles = [tile for _, tile in esper.get_component(voxelecs.FarTile)]
    assert max(tile.box(SIZE)[1][0] for tile in tiles) >= 128


def test_a_chunk_that_the_server_cannot_make_fails_on_both_sides():
    is_broken = [True]

    def ground(out, region):
        if is_broken and region.x == 160:
            raise RuntimeError("a secret")

    game = Game(ground, limits=net.Limits(simulation_distance=1))
    client = game.join(at=(150, 8, 8), distance=10)
    texts = {str(event.error).partition(": ")[2] for event in game.errors}
    assert texts == {"RuntimeError: a secret", "the server cannot send it ('GenerationFailed')"}
    is_broken.clear()
    client.world.retry((10, 0, 0))
    game.settle(client)
    assert client.world[160, 0, 0] == 0


def test_a_cancelled_job_is_run_again():
    game = Game(secret_seed=True)
    client = game.join()
    client.viewer.position = (500, 0, 0)
    for _ in range(3):
        voxelecs.tick(0)
    assert [job.cancel() for job in game.pool.pending(PoolCategory.WORLD_GENERATION)]
    game.settle(client)
    assert_equal(client.world, game.world)


def test_a_games_own_chunk_source(make_world, tmp_path):
    class Checkers(ChunkSource):
        def fetch(self):
            coords = self.wanted(100)
            self.generate([coord for coord in coords if sum(coord) % 2])
            for coord in [coord for coord in coords if not sum(coord) % 2]:
                self.supply(coord, (PaletteChunk.uniform(3), {}))

    world = make_world(Flat(), budget_ms=None, pool=voxelecs.ThreadPoolManager(0))
    source = Checkers(world)
    world.add_viewer((0, 0, 0), meshes=False)
    for _ in range(10):
        voxelecs.tick(0)
        source.fetch()
    assert (world.settled, world[0, 0, 0], world[0, 0, -1], world[-1, 0, 0]) == (True, 3, 1, 0)
    for other in (world, make_world(path=tmp_path / "a.db")):
        with pytest.raises(UsageError, match="a chunk source needs"):
            ChunkSource(other)


def test_ready_fetches_a_box_that_reaches_from_one_viewer_to_another():
    game = Game()
    world = game.join().world
    world.add_viewer((400, 0, 0), 16, meshes=False)
    future = world.ready((0, 0, 0), (400, 1, 1))
    game.until(future.done)
    assert future.exception() is None


def test_an_idle_tick_does_not_look_at_the_boxes_of_ready(monkeypatch):
    game = Game()
    client = game.join()
    future = client.world.ready((0, 0, 0), (1, 1, 1))
    game.settle(client)
    monkeypatch.delattr(voxelecs.Viewers, "boxes")
    game.tick(2)
    assert future.done()


def test_a_write_waits_for_the_clients_generator():
    game = Game(Flat(3))
    client = game.join()
    client.viewer.position = (200, 0, 0)
    for _ in range(4):  # no job runs
        voxelecs.tick(0)
    game.world[200, 5, 5] = "brick"
    for _ in range(2):
        voxelecs.tick(0)
    assert client.world.peek(200, 5, 5) is None
    game.settle(client)
    assert name_at(client.world, 200, 5, 5) == "brick"


def test_a_huge_edit_while_a_chunk_is_encoded_sends_it_again():
    game = Game(secret_seed=True)
    client = game.join()
    client.viewer.position = (200, 0, 0)
    for _ in range(4):  # no job runs
        voxelecs.tick(0)
    for step in range(400):
        game.world[200, 5, 5] = ("log", "brick")[step % 2]
    game.settle(client)
    assert name_at(client.world, 200, 5, 5) == "brick"


def test_fences_connect_where_the_server_has_no_chunk_in_memory():
    game = Game(limits=net.Limits(simulation_distance=1))
    fence = game.world.blocks.ensure("fence")
    client = game.join(at=(8, 8, 8), distance=32)
    game.world[36:39, 5, 0] = fence
    game.settle(client)
    assert game.world.peek(37, 5, 0) is None
    assert client.world.peek(37, 5, 0) == game.world[37, 5, 0] != fence


def test_a_failed_chunk_is_asked_for_once_a_viewer_reaches_far_enough():
    game = Game(limits=net.Limits(viewers=1))
    client = game.join()
    client.world.add_viewer((120, 8, 8), 1, meshes=False)
    game.settle(client)
    assert client.world.peek(120, 8, 8) is None
    client.viewer.distance = 50
    game.settle(client)
    assert client.world.peek(120, 8, 8) == 0


def test_chunks_are_released_after_the_edits_in_them():
    game = Game(world_options={"budget_ms": 0})  # one edit is sent in a tick
    client = game.join(at=(8, 8, 8), distance=1)
    for step in range(100):
        client.world.data[5, 5, 5] = step
    client.viewer.position = (500, 0, 0)
    game.settle(client)
    assert (client.refusals, game.world.data[5, 5, 5]) == ([], 99)


def test_a_snapshot_is_of_its_own_moment():
    game = Game()
    encoder = game.server._end._chunks.encoder
    game.world[0, 0, 0]
    game.world[0, 0, 0] = game.world[1, 0, 0] = "brick"  # the chunk can now be changed in place
    snapshot = encoder.take_snapshot((0, 0, 0), 0)
    game.world[2, 0, 0] = "brick"
    assert np.count_nonzero(snapshot.capture().dense(SIZE)) == 2
