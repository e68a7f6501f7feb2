import asyncio
import subprocess
import sys
from concurrent.futures import Future

import esper
import numpy as np
import pytest

import voxelecs
from tests.support.network import Game, assert_equal, name_at
from voxelecs import Empty, Flat, Generator, NotArrived, UsageError, VoxelWorld, net
from voxelecs.features.net import messages


def stripes(out, region):
    out[:, :, : max(-region.z, 0)] = 1 + (region.seed + region.x // 16) % 3


def test_five_lines_each_over_real_sockets():
    world = VoxelWorld(Flat(), seed=5, chunk_size=16)
    world[0, 0, 0:3] = "log"
    with net.Server(world) as server, net.connect(server.address).result(30) as client:
        assert server.address.startswith("ws://127.0.0.1:")
        client.world.add_viewer(client.spawn, 16, meshes=False)
        client.world.settle(30)
        client.world[0, 0, 3] = "lamp"
        client.world.settle(30)
        assert [name_at(client.world, 0, 0, 2), name_at(world, 0, 0, 3)] == ["log", "lamp"]
    assert client.world.closed
    assert not world.closed


def test_the_clients_world_is_like_the_servers():
    bounds = (-20, -20, -8), (40, 20, 30)
    game = Game(Flat(3, "dirt"), world_options={"seed": -(2**70), "bounds": bounds, "chunk_size": 32})
    world = game.join(name="Ada", voxel_size=0.5).world
    assert (world.seed, world.bounds, world.chunk_size, world.voxel_size) == (-(2**70), bounds, 32, 0.5)
    assert world.spawn_point() == game.world.spawn_point() == (0.5, 0.5, 3)
    assert game.server.players[0].name == "Ada"
    assert_equal(world, game.world)


def test_a_world_with_no_ground_starts_players_at_the_origin():
    assert Game(Empty()).join().spawn == (0.5, 0.5, 0)


@pytest.mark.parametrize(
    ("answer", "reason"),
    [(False, "refused the login"), (0, "refused the login"), ("", "refused the login"), ("banned", "banned")],
)
def test_the_hook_refuses_a_login(answer, reason):
    seen = []
    game = Game(check_login=lambda player: seen.append((player.name, player.password)) or answer)
    game.server.on_join.connect(seen.append), game.server.on_leave.connect(seen.append)
    with pytest.raises(net.NetworkError, match=reason):
        game.finish(game.connect(name="Eve", password="guess"))
    assert seen == [("Eve", "guess")]
    assert game.network.connections[0].receive() is None


def test_a_hook_that_raises_refuses_and_is_reported():
    game = Game(check_login=lambda player: 1 / 0)
    with pytest.raises(net.NetworkError, match="refused the login"):
        game.finish(game.connect())
    assert [type(event.error) for event in game.errors] == [ZeroDivisionError]


def test_a_hook_may_answer_later_and_choose_the_start():
    answer = Future()

    def check(player):
        player.position = (100, 5, 2)
        return answer

    game = Game(check_login=check)
    joining = game.connect(password="secret")
    game.tick(5)
    assert not joining.done()
    answer.set_result(True)
    assert game.finish(joining).spawn == (100, 5, 2)
    assert game.server.players[0].password == ""


def test_a_full_server_says_so_and_has_room_after_a_leave():
    game = Game(limits=net.Limits(players=1))
    left = []
    game.server.on_leave.connect(lambda player: left.append(player.reason))
    first = game.join()
    with pytest.raises(net.NetworkError, match="full"):
        game.finish(game.connect())
    first.close()
    game.tick()
    assert game.join().id != first.id
    assert left == ["the client has left"]


def test_another_version_of_the_protocol_is_named():
    game = Game()
    peer = game.raw(hello=False)
    peer.send(b"\x95\x00\x07\xc0\xc0\xc0")  # version 7, with fields of its own
    game.tick()
    assert peer.connection.ended == f"the server has version {messages.VERSION} of the protocol, not 7"


def test_a_secret_seed_is_never_sent():
    game = Game(Flat(1, "gravel"), world_options={"seed": 0x5EC2E7}, secret_seed=True)
    peer = game.raw()
    assert (peer.received(messages.Welcome)[0].land.seed, peer.messages[-2].land.generator) == (None, None)
    client = game.join(far_distance=512)
    assert (client.world.seed, client.world.far_distance) == (0, 0)
    assert_equal(client.world, game.world)


def test_a_games_own_generator_is_used_only_if_the_client_has_the_same():
    game = Game(stripes, world_options={"seed": 1})
    sent = []
    for generator in (None, Generator(stripes, version=2), stripes):
        client = game.join(generator=generator)
        assert_equal(client.world, game.world)
        sent.append(game.server.players[-1].bytes_sent)
        client.close()
    assert sent[2] < min(sent[:2])


def test_a_subclass_of_a_built_in_generator_is_not_taken_for_it():
    class Higher(Flat):
        def _make_bound(self, blocks, seed):
            return Flat(5).bound_to(blocks, seed)

    game = Game(Higher())
    assert name_at(game.join().world, 0, 0, 4) == "stone"


def test_a_join_finishes_through_esper_and_leaves_no_system_behind():
    game = Game()
    done = []
    game.connect().add_done_callback(done.append)
    for _ in range(20):
        esper.process(0.01)
    assert done[0].result().connected
    assert not any("Join" in type(each).__name__ for each in esper._processors)


def test_a_join_can_be_awaited():
    game = Game()

    async def join():
        joining = asyncio.ensure_future(game.connect())
        while not joining.done():
            game.tick()
            await asyncio.sleep(0)
        return joining.result()

    assert asyncio.run(join()).connected


def test_a_cancelled_join_leaves_no_player():
    game = Game()
    assert game.connect().cancel()
    game.tick(5)
    assert game.server.players == []


def test_a_lost_connection_is_told_and_the_same_world_joins_again():
    game = Game()
    client, told = game.join(), []
    client.on_disconnect.connect(told.append)
    game.world[1, 1, 1] = "brick"
    game.tick(2)
    client.end.peer.paused = True
    client.world[2, 2, 2] = "glass"
    game.tick()
    client.end.cut()
    game.tick(2)
    assert (told, client.connected) == ([client.reason], False)
    assert "before the server answered" in client.refusals[0].reason
    assert client.world[2, 2, 2] == 0

    client.world[3, 3, 3] = "glass"
    client.viewer.position = (20, 0, 0)
    game.settle(client)  # it does not wait for what cannot come
    assert [refusal.reason for refusal in client.refusals[1:]] == ["the client is not connected"]
    with pytest.raises(NotArrived, match="not connected"):
        client.world.ready((40, 0, 0), (41, 1, 1)).result(10)

    game.world[1, 1, 1], game.world[5, 5, -1] = "air", game.world.blocks.add("new", color="red")
    assert game.finish(client.reconnect()) is client
    game.settle(client)
    assert not client.world.chunks.count(voxelecs.Phase.FAILED)
    assert_equal(client.world, game.world)
    with pytest.raises(UsageError, match="is connected"):
        client.reconnect()


def test_joining_again_takes_back_what_a_restarted_server_has_lost():
    world = VoxelWorld(Flat(), chunk_size=16)
    world[0, 0, 0] = "brick"
    server = net.Server(world)
    client, port = net.connect(server.address).result(30), int(server.address.rpartition(":")[2])
    client.world.add_viewer((0, 0, 0), 8, meshes=False)
    client.world.settle(30)
    for seed in (0, 1):
        world.close()
        while client.connected:
            voxelecs.tick(0)
        assert client.reason == "the server has stopped"
        net.Server(world := VoxelWorld(Flat(), chunk_size=16, seed=seed), port=port)
        if seed:
            with pytest.raises(net.NetworkError, match="another world"):
                client.reconnect().result(30)
        else:
            client.reconnect().result(30).world.settle(30)
            assert client.world[0, 0, 0] == 0


def test_closing_the_world_lets_on_leave_save(tmp_path):
    game = Game(world_options={"path": tmp_path / "a.db"})
    game.server.on_leave.connect(lambda player: game.world.notes.update({player.name: player.reason}))
    game.join(name="Ada")
    game.world.close()
    assert VoxelWorld(path=tmp_path / "a.db").notes["Ada"] == "the server has stopped"


@pytest.mark.parametrize("moment", ["check_login", "on_join", "check_edit"])
@pytest.mark.parametrize("end", ["kick", "server", "world"])
def test_the_game_may_end_anything_from_any_hook(moment, end):
    game = Game()
    other = game.join()

    def hook(player, *_):
        {"kick": player.kick, "server": game.server.close, "world": game.world.close}[end]()

    if moment == "on_join":
        game.server.on_join.connect(hook)
    else:
        setattr(game.server, moment, hook)
    if moment == "check_edit":
        game.join().world[0, 0, 0] = "brick"
    else:
        game.connect()
    game.tick(10)
    assert game.network.connections[-1].ended is not None
    assert (other.connected, len(game.server.players), game.errors) == (end == "kick", end == "kick", [])


def test_the_time_of_day_arrives_and_runs_on():
    game = Game()
    game.server.sky.time_of_day, game.server.sky.day_length = 0.9, 100
    client = game.join()
    game.tick(20, dt=0.1)
    assert client.sky.time_of_day == pytest.approx(game.server.sky.time_of_day, abs=0.002)
    assert client.sky.time_of_day == pytest.approx(0.92, abs=0.002)
    game.server.sky.time_of_day, game.server.sky.day_length, game.server.sky.clouds = 0.25, None, 0.1
    game.tick(4)
    assert (client.sky.time_of_day, client.sky.day_length, client.sky.clouds) == (0.25, None, 0.1)


@pytest.mark.parametrize(
    ("options", "error", "text"),
    [
        ({"name": ""}, ValueError, "name must be"),
        ({"name": "a\nb"}, ValueError, "name must be"),
        ({"password": 5}, TypeError, "password must be"),
        ({"seed": 1}, TypeError, "takes no 'seed'"),
        ({"timeout": 0}, ValueError, "timeout"),
    ],
)
def test_bad_arguments_to_connect(options, error, text):
    with pytest.raises(error, match=text):
        Game().connect(**options)


def test_bad_arguments_to_a_server():
    game = Game()
    with pytest.raises(ValueError, match="a client's"):
        net.Server(game.join().world)
    with pytest.raises(TypeError, match="check_edit must be callable"):
        net.Server(game.world, check_edit=True)
    with pytest.raises(ValueError, match="view_distance"):
        net.Limits(view_distance=np.nan)
    assert len(game.server.players) == 1


def test_a_game_without_multiplayer_imports_none_of_it():
    code = (
        "import sys, voxelecs; voxelecs.VoxelWorld(voxelecs.Flat()); voxelecs.tick();"
        "print([m for m in sys.modules if '.net' in m or 'websockets' in m or 'chunk_source' in m])"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout.strip() == "[]"


def test_an_async_hook_refuses_and_is_reported():
    async def check(player):
        return False

    game = Game(check_login=check)
    with pytest.raises(net.NetworkError, match="refused the login"):
        game.finish(game.connect())
    assert [type(event.error) for event in game.errors] == [TypeError]


def test_ctrl_c_while_the_world_opens_cancels_the_join(monkeypatch):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr("voxelecs.features.net.joining.open_world", interrupt)
    game = Game()
    joining = game.connect()
    with pytest.raises(KeyboardInterrupt):
        joining.result(30)
    game.tick(2)
    assert (joining.cancelled(), game.server.players) == (True, [])


def test_run_ticks_until_its_time_is_up_or_the_server_closes():
    game = Game()
    joining = game.connect()
    game.server.on_join.connect(lambda player: game.server.close("goodbye"))
    game.server.run(0)
    assert not game.server.closed
    game.server.run(rate=1000)
    client = game.finish(joining)
    game.tick(2)
    assert client.reason == "goodbye"


def test_a_hook_that_returns_neither_a_reason_nor_a_truth_value_refuses():
    game = Game(check_login=lambda player: (False, "banned"))
    with pytest.raises(net.NetworkError, match="refused the login"):
        game.finish(game.connect())
    assert [type(event.error) for event in game.errors] == [TypeError]


def test_the_servers_time_of_day_outlasts_attach(base):
    game = Game()
    game.server.sky.time_of_day, game.server.sky.clouds = 0.9, 0.2
    game.world.attach(base, viewer=False)
    game.world.sky.clouds = 0.7
    client = game.join()
    assert (game.world.sky.time_of_day, client.sky.time_of_day, client.sky.clouds) == (0.9, 0.9, 0.7)


@pytest.mark.slow
def test_a_client_that_exits_without_closing_sends_its_last_edit():
    world = VoxelWorld(Flat(), chunk_size=16)
    server, left = net.Server(world), []
    server.on_leave.connect(lambda player: left.append(player.reason) or server.close())
    code = (
        f"from voxelecs import net; world = net.connect({server.address!r}).result().world;"
        "world.add_viewer((0, 0, 0), 8, meshes=False); world.settle(); world[1, 2, 3] = 'lamp'"
    )
    with subprocess.Popen([sys.executable, "-c", code]):
        server.run(120)
    assert (left, name_at(world, 1, 2, 3)) == (["the client has left"], "lamp")
