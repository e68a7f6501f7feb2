"""A server and two clients of voxelecs.net: Robin builds a wall, but the server protects the garden.

It needs the `net` extra. Walk with W, A, S and D; click to dig; C says hello.
"""

from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

from direct.gui.OnscreenText import OnscreenText
from direct.showbase.ShowBase import ShowBase

from voxelecs import EditRecord, FirstPerson, Flat, VoxelWorld, net
from voxelecs.samples._figures import Figures, plain

GARDEN = (2, 6), (7, 11)  # from and to, in x and y


@dataclass
class Chat:
    text: str


def protect_garden(player: net.Player, record: EditRecord) -> str | None:
    lo, hi = record.box
    is_inside = all(lo[axis] < GARDEN[1][axis] and hi[axis] > GARDEN[0][axis] for axis in (0, 1))
    return "the garden is protected" if is_inside else None


def serve(world: VoxelWorld) -> net.Server:
    (x0, y0), (x1, y1) = GARDEN
    world[x0:x1, y0:y1, -1] = "moss"
    world[x0:x1, y0:y1, 0] = world.blocks.ensure("fence")
    world[x0 + 1 : x1 - 1, y0 + 1 : y1 - 1, 0] = "flower_red"
    server = net.Server(world, check_edit=protect_garden)
    server.on_message(Chat, lambda player, chat: server.broadcast(Chat(f"{player.name}: {chat.text[:80]}")))
    return server


def play_robin(base: ShowBase, robin: net.Client) -> None:
    """A client with no picture. It walks to and fro, and raises a wall beside its path."""
    place = SimpleNamespace(position=(0, 0, 0), heading=0, walked=0.0, time=0.0)
    tried: set[tuple[int, int, int]] = set()
    robin.follow(place)
    robin.world.ready((-8, 0, 0), (8, 16, 8)).result()
    robin.world.add_viewer((0, 0, 0), 16, meshes=False)
    robin.on_message(Chat, lambda chat: None)
    robin.on_refused.connect(lambda refusal: robin.send(Chat(f"Oh, {refusal.reason}.")))

    def walk(task: Any) -> Any:
        if not robin.connected:
            return task.done
        place.walked += min(3 * (task.time - place.time), 0.5)  # a slow frame must not skip a brick
        place.time = task.time
        lap, along = divmod(place.walked, 8)
        x, place.heading = (3 - along, 90) if lap % 2 else (along - 5, 270)
        place.position = x, 5.2, 0
        if lap < 3 and (voxel := (int(x // 1), 6, int(lap))) not in tried:
            tried.add(voxel)
            robin.world[voxel] = "brick"
        return task.cont

    base.task_mgr.add(walk)


def build(
    base: ShowBase, seed: int | None = 0, view_distance: int = 96, path: str | None = None
) -> VoxelWorld:
    server = serve(VoxelWorld(Flat(block="grass"), seed=seed, chunk_size=32, path=path))
    robin = net.connect(server.address, name="Robin").result()
    client = net.connect(server.address, name="You", view_distance=view_distance).result()
    world = client.world
    world.changes.closing.connect(lambda _: robin.close())
    world.changes.closing.connect(lambda _: server.world.close())
    world.attach(base)
    Figures(base, client)
    play_robin(base, robin)

    def dig() -> None:
        if hit := player.aim():
            world[hit.voxel] = "air"  # it shows at once, and is taken back if the server refuses

    line = OnscreenText(pos=(0, -0.85), fg=(1, 1, 1, 1), bg=(0, 0, 0, 0.5), mayChange=True)
    client.on_message(Chat, lambda chat: line.setText(plain(chat.text)))
    client.on_refused.connect(lambda refusal: line.setText(plain(refusal.reason)))
    player = FirstPerson(world, base, position=(0.5, 0, 0))
    player.on("mouse1", dig)
    player.on("c", lambda: client.send(Chat("Hello!")))
    return world


if __name__ == "__main__":
    base = ShowBase()
    build(base)
    base.run()
