import signal
import socket
import ssl
import sys

import esper
import pytest

from tests.support.certificates import new_authority
from tests.support.serving import PATIENCE, serving, tick_until
from voxelecs import Blocks, Body, Flat, Generator, Persistent, VoxelWorld, net, tick
from voxelecs.cli.main import main
from voxelecs.cli.served_world import open_world
from voxelecs.samples import _sandbox_world as sandbox

needs_signals = pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot send these signals")


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("VOXELECS_PASSWORD", raising=False)


def flat_save(**options):
    return VoxelWorld(Flat(), chunk_size=16, light=False, path="world.db", **options)


def refusal(capsys, *words):
    """The exit code, and the last line of the log."""
    with pytest.raises(SystemExit) as stopped:
        sys.exit(main(words))
    return stopped.value.code, capsys.readouterr().err.splitlines()[-1]


@pytest.mark.parametrize(
    ("words", "code", "message"),
    [
        ("serve", 2, "FILE.db"),
        ("serve world.db --port 65536", 2, "--port"),
        ("serve world.db --max-players 0", 2, "--max-players"),
        ("serve world.db --day-length nan", 2, "--day-length"),
        ("serve world.db --port 0 --key text", 1, "--key needs --cert"),
        ("serve world.db --port 0 --cert lost.pem", 1, "lost.pem"),
        ("serve world.db --port 0 --cert text", 1, "cannot use text: a PEM certificate"),
        ("serve world.db --port 0 --password-file lost", 1, "lost"),
        ("serve world.db --port 0 --password-file empty", 1, "the password in empty"),
        ("serve text --port 0", 1, "text"),
        ("serve no/folder/world.db --port 0", 1, "folder"),
        ("run sandbox --name Ann", 1, "--name needs --connect"),
        ("run sandbox --password-file text", 1, "--password-file needs --connect"),
        ("run sandbox --connect URL --seed 1", 1, "--seed cannot be used with --connect"),
        ("run sandbox --connect URL --save world.db", 1, "--save cannot be used with --connect"),
        ("run caves --connect URL", 1, "does not take --connect"),
    ],
)
def test_a_mistake_gets_one_line_and_changes_no_file(tmp_path, capsys, words, code, message):
    (tmp_path / "text").write_text("my notes")
    (tmp_path / "empty").touch()
    found, line = refusal(capsys, *words.split())
    assert found == code
    assert message in line
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"text": "my notes", "empty": ""}


def test_a_key_of_another_certificate_is_refused(capsys):
    authority = new_authority()
    authority.issue_cert("127.0.0.1").cert_chain_pems[0].write_to_path("cert.pem")
    authority.private_key_pem.write_to_path("key.pem")
    code, line = refusal(capsys, "serve", "world.db", "--port", "0", "--cert", "cert.pem", "--key", "key.pem")
    assert code == 1
    assert "cannot use cert.pem with key.pem: key values mismatch" in line


@pytest.mark.parametrize("flags", [[], ["--cert", "cert.pem"]])
@pytest.mark.parametrize(
    ("module", "hint"), [("websockets.asyncio", "voxelecs[net]"), ("ssl", "needs Python's ssl")]
)
def test_without_a_library_it_says_which(tmp_path, capsys, monkeypatch, module, hint, flags):
    monkeypatch.delitem(sys.modules, "voxelecs.features.net.sockets", raising=False)
    monkeypatch.setitem(sys.modules, module, None)
    code, line = refusal(capsys, "serve", "world.db", "--port", "0", *flags)
    assert code == 1
    assert hint in line
    assert not list(tmp_path.iterdir())


def test_an_open_save_and_a_port_in_use_are_refused(capsys):
    with flat_save():
        code, line = refusal(capsys, "serve", "world.db", "--port", "0")
    assert code == 1
    assert "world.db" in line
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        code, line = refusal(capsys, "serve", "world.db", "--port", str(port))
    assert code == 1
    assert f"could not listen on 127.0.0.1:{port}" in line


def test_a_save_with_a_games_own_generator_says_what_it_needs(capsys):
    VoxelWorld(Generator(lambda out, region: None, name="islands"), path="world.db").close()
    code, line = refusal(capsys, "serve", "world.db", "--port", "0")
    assert code == 1
    assert "generator, 'islands'" in line
    assert "net.Server" in line


def test_a_save_whose_states_a_stock_block_would_lose_is_refused(capsys):
    blocks = Blocks()
    blocks.add("stone"), blocks.add("glass", states={"cracked": (False, True)})
    with VoxelWorld(Flat(block="stone"), blocks=blocks, chunk_size=16, path="world.db") as world:
        world[0, 0, 0] = "glass[cracked=true]"
    code, line = refusal(capsys, "serve", "world.db", "--port", "0")
    assert code == 1
    assert "glass[cracked=" in line


def test_another_games_blocks_notes_and_entities_come_back_as_they_were(tmp_path, caplog):
    def game():
        world = flat_save()
        world.blocks.add("door", states={"locked": (False, True)}), world.blocks.add("lantern")
        world.blocks.ensure("chest")
        return world

    names = ["door[locked=true]", "lantern", "chest[facing=south]", "sand"]
    with game() as world:
        for x, name in enumerate(names):
            world[x, 0, 5] = name
        names = [world.blocks.name(block) for block in world[0:4, 0, 5].ravel()]
        world.notes["player"] = 17
        esper.create_entity(Body(world, (8, 8, 9)), Persistent())
    with open_world(tmp_path / "world.db", None, False) as served:
        world, served.has_started = served.world, True
        assert [world.blocks.is_placeholder(name) for name in names] == [True, True, False, False]
        world.ready((0, 0, 0), (16, 16, 16)).result()
        world[3, 0, 6] = "brick"
        for _ in range(10):
            tick(0.05)
            world.settle()
    assert "'door', 'lantern'" in caplog.text
    with game() as world:
        world.ready((0, 0, 0), (16, 16, 16)).result()
        assert [world.blocks.name(block) for block in world[0:4, 0, 5].ravel()] == names
        assert world[3, 0, 6] == world.blocks["brick"]
        assert dict(world.notes) == {"player": 17}
        assert [body.position for _, body in esper.get_component(Body)] == [(8, 8, 9)]


@pytest.mark.slow
def test_a_new_save_has_a_random_seed_if_that_is_secret_and_is_deleted_if_never_served(tmp_path):
    seeds = []
    for seed, is_secret in ((None, False), (3, True), (None, True)):
        with open_world(tmp_path / "world.db", seed, is_secret) as served:
            seeds.append(served.world.seed)
            assert served.spawn == tuple(served.world.notes["player"][:3])
        assert not list(tmp_path.iterdir())
    assert seeds[:2] == [sandbox.SEED, 3]
    assert seeds[2] > 2**20


@pytest.mark.slow
@needs_signals
def test_a_sandboxs_save_has_its_blocks_and_place_and_runs_block_updates(tmp_path):
    with flat_save() as world:
        sandbox.add_blocks(world.blocks)
        world[0, 0, 0], world.notes["player"] = "lantern", [4.5, 5.5, 0, 0, 0]
    with serving(tmp_path, "world.db", "--view-distance", 40, "--max-players", 1) as server:
        client = net.connect(server.url).result(PATIENCE)
        world, blocks = client.world, client.world.blocks
        assert (client.spawn, world.view_distance) == ((4.5, 5.5, 0), 40)
        assert all(name in blocks and not blocks.is_placeholder(name) for name in sandbox.HOTBAR)
        assert "full" in str(net.connect(server.url).exception(PATIENCE))
        world.add_viewer(client.spawn, meshes=False)
        world.settle(PATIENCE)
        world[-12, 0, 4], world[8, 8, 0], world[-12, -5, 0] = "sand", "water", "door"
        world.set_state((-12, -5, 0), open=True)
        tick_until(lambda: world[-12, 0, 0] == blocks["sand"] and world[10, 8, 0] == blocks["water_6"])
        server.stop()
    with VoxelWorld(path="world.db") as world:
        sandbox.add_blocks(world.blocks)
        assert world.blocks.properties(world[-12, -5, 1])["open"]


@pytest.mark.slow
@needs_signals
def test_the_time_of_day_goes_on_after_ctrl_c_and_a_restart(tmp_path):
    flat_save().close()
    with serving(tmp_path, "world.db", "--day-length", 20) as server:
        client = net.connect(server.url).result(PATIENCE)
        tick_until(lambda: client.sky.day_length == 20 and 0.45 < client.sky.time_of_day < 0.55)
        server.stop(signal.SIGINT)
        tick_until(lambda: not client.connected)
    with serving(tmp_path, "world.db", "--day-length", 0) as server:
        client = net.connect(server.url).result(PATIENCE)
        client.sky.clouds = 0
        tick_until(lambda: client.sky.clouds)
        assert client.sky.day_length is None
        assert 0.44 < client.sky.time_of_day < 0.95


@pytest.mark.slow
@pytest.mark.parametrize("in_file", [False, True])
def test_tls_a_password_and_a_secret_seed(tmp_path, in_file):
    flat_save(seed=77).close()
    authority, trusting = new_authority(), ssl.create_default_context()
    authority.configure_trust(trusting)
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path("server.pem")
    (tmp_path / "password").write_bytes("sésame\r\n".encode())
    words = ["world.db", "--cert", "server.pem", "--secret-seed", *["--password-file", "password"] * in_file]
    with serving(tmp_path, *words, VOXELECS_PASSWORD="other" if in_file else "sésame") as server:
        assert server.url.startswith("wss://127.0.0.1:")
        for password, reason in (("", "needs a password"), ("other", "wrong"), ("sésame!", "wrong")):
            assert reason in str(net.connect(server.url, ssl=trusting, password=password).exception(PATIENCE))
        client = net.connect(server.url, ssl=trusting, password="sésame").result(PATIENCE)
        assert client.world.seed != 77
