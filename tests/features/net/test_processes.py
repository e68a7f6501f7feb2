"""`voxelecs serve` and two clients, each in a process of its own. Run as a module, this file is a client."""

import json
import subprocess
import sys
from contextlib import ExitStack

import pytest

from tests.support.processes import ROOT
from tests.support.serving import PATIENCE, serving, tick_until
from voxelecs import Flat, VoxelWorld, net

BUILDERS = {"Ann": ((2, 0, 0), "brick"), "Bob": ((-2, 0, 0), "glass")}


def play(url, name):
    """Stands on its own block, prints what it sees of the other, and then prints why the server has gone."""
    (voxel, block), other = BUILDERS[name], next(each for each in BUILDERS if each != name)
    client = net.connect(url, name=name, light=False).result(PATIENCE)
    world, their_voxel = client.world, BUILDERS[other][0]
    world.add_viewer((voxel[0], 0, 1), 16, meshes=False)
    world.settle(PATIENCE)
    world[voxel] = block

    def players():
        return {remote.name: remote.position for _, remote in client.entities.players}

    tick_until(lambda: world[their_voxel] and players().get(other) == (their_voxel[0], 0, 1))
    print(json.dumps([world.blocks.name(world[their_voxel]), players()]), flush=True)
    client.on_disconnect.connect(print)
    tick_until(lambda: not client.connected)


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot send SIGTERM")
def test_two_clients_see_each_other_and_sigterm_tells_them_and_saves(tmp_path):
    VoxelWorld(Flat(), chunk_size=16, path=tmp_path / "world.db").close()
    with serving(tmp_path, "world.db") as server, ExitStack() as stack:
        clients = []
        for name in BUILDERS:
            command = [sys.executable, "-m", "tests.features.net.test_processes", server.url, name]
            clients.append(
                stack.enter_context(subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, text=True))
            )
            stack.callback(clients[-1].kill)
        ann, bob = (json.loads(client.stdout.readline()) for client in clients)
        assert ann == ["glass", {"Bob": [-2, 0, 1]}]
        assert bob == ["brick", {"Ann": [2, 0, 1]}]
        log = server.stop()
        for client in clients:
            assert client.communicate(timeout=PATIENCE)[0] == "the server has stopped\n"
            assert client.returncode == 0
    for name in BUILDERS:
        joined, left = (line for line in log.splitlines() if name in line)
        assert "has joined" in joined
        assert "has left" in left
    with VoxelWorld(path=tmp_path / "world.db") as world:
        assert [world.blocks.name(world[voxel]) for voxel, _ in BUILDERS.values()] == ["brick", "glass"]


if __name__ == "__main__":
    play(*sys.argv[1:])
