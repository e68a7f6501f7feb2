"""A headless server and two clients share a world by sending edit records.

Each island is one client's own world. Click either to build on it and right-click to dig: the edit shows at
once, goes to the server over loopback, and comes back to both. A message is a 32-bit length, then a record.
"""

import asyncio
import contextlib
import itertools
import logging
import struct
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from typing import Any, TypeVar

from direct.gui.OnscreenText import OnscreenText
from direct.showbase.ShowBase import ShowBase
from panda3d.core import Point3

from voxelecs import EditRecord, Flat, FormatError, Overlay, VoxelError, VoxelWorld, tick

T = TypeVar("T")
log = logging.getLogger("voxelecs.multiplayer")

MAX_CLIENTS = 32
CLIENT_BYTES, SERVER_BYTES = 2**20, 2**26  # the longest message from each, packed or unpacked
MAX_VOXELS, LONGEST_SIDE = 2**18, 128  # of a client's edit: thirty bytes could ask for 2**28 voxels
MAX_UNSENT = 2**27  # a peer that falls this many bytes behind is dropped
TROUBLE = (EOFError, OSError, ValueError, VoxelError)


async def in_tick(world: VoxelWorld, fn: Callable[..., T], *args: Any) -> T:
    """Calls `fn` on the world's thread. Awaiting it keeps a peer from sending faster than the game runs."""
    outcome: Future[T] = Future()

    def call() -> None:
        if outcome.set_running_or_notify_cancel():
            try:
                outcome.set_result(fn(*args))
            except Exception as error:
                outcome.set_exception(error)

    world.call_soon(call)
    return await asyncio.wrap_future(outcome)


class Link:
    """One end of a connection. Any thread may `send` and `fail`; the rest is for the pool's asyncio loop."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.reader, self.writer, self.loop = reader, writer, asyncio.get_running_loop()

    def send(self, message: bytes) -> None:
        with contextlib.suppress(RuntimeError):  # the loop has closed
            self.loop.call_soon_threadsafe(self._write, struct.pack("<I", len(message)) + message)

    def fail(self, error: Exception) -> None:
        """Makes `receive` raise an error."""
        with contextlib.suppress(RuntimeError):
            self.loop.call_soon_threadsafe(self.reader.set_exception, error)

    async def receive(self, limit: int) -> bytes:
        (length,) = struct.unpack("<I", await self.reader.readexactly(4))
        if length > limit:
            raise FormatError(f"a message of {length:,} bytes is over the limit of {limit:,}")
        return await self.reader.readexactly(length)

    def _write(self, data: bytes) -> None:
        if self.writer.transport.get_write_buffer_size() > MAX_UNSENT:
            self.writer.transport.abort()
        elif not self.writer.is_closing():
            self.writer.write(data)


def greeting(world: VoxelWorld) -> bytes:
    """Only edits are sent, so both ends must make the same ground."""
    return repr((world.generator.identity(), world.seed, world.bounds)).encode()


class Server:
    """Puts the clients' edits in one order, and tells everyone of each. Keep the world ticking."""

    def __init__(self, world: VoxelWorld, host: str = "127.0.0.1", port: int = 0) -> None:
        self.world, self.greeting = world, greeting(world)
        self.links: set[Link] = set()  # the clients that are sent edits; only the world's thread uses it
        self._tasks: set[asyncio.Task[None]] = set()
        listener = world.pool.spawn_async(asyncio.start_server(self._connected, host, port)).result()
        self.address: tuple[str, int] = listener.sockets[0].getsockname()[:2]
        self._serving = world.pool.spawn_async(self._listen(listener))
        world.on_edit.connect(self._relay)

    def close(self) -> None:
        self.world.on_edit.disconnect(self._relay)
        self._serving.cancel()

    async def _listen(self, listener: asyncio.AbstractServer) -> None:
        try:
            await asyncio.Event().wait()
        finally:
            listener.close()
            for task in self._tasks:
                task.cancel()

    def _connected(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        if len(self._tasks) >= MAX_CLIENTS:
            writer.close()
            return
        task = asyncio.create_task(self._serve(Link(reader, writer)))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def _serve(self, link: Link) -> None:
        try:
            chunks = await in_tick(self.world, self._admit, link)
            while await in_tick(self.world, self._catch_up, link, chunks):
                await link.writer.drain()
            while True:
                record = EditRecord.from_bytes(await link.receive(CLIENT_BYTES), CLIENT_BYTES)
                if record.volume > MAX_VOXELS or any(
                    b - a > LONGEST_SIDE for a, b in zip(*record.box, strict=True)
                ):
                    raise ValueError("the edit is too large")
                await in_tick(self.world, self._accept, record)
        except TROUBLE as error:
            log.info("a client has gone: %s", error)
        finally:
            link.writer.transport.abort()
            with contextlib.suppress(VoxelError):  # the world has closed
                self.world.call_soon(self.links.discard, link)

    def _admit(self, link: Link) -> Iterator[EditRecord]:
        """From now on the client is sent every edit, so those made while it catches up are not missed."""
        link.send(self.greeting)
        self.links.add(link)
        return self.world.edit.records()

    def _catch_up(self, link: Link, chunks: Iterator[EditRecord]) -> bool:
        """Sends a few edited chunks, or the empty message that says that they are all sent."""
        messages = [record.to_bytes() for record in itertools.islice(chunks, 4)]
        for message in messages or [b""]:
            link.send(message)
        return bool(messages)

    def _accept(self, record: EditRecord) -> None:
        for name in record.block_names:  # `apply` would add a block for each colour that a client invents
            self.world.blocks.id_of(name)
        self.world.data.within(*record.box)  # loads the box, so the relayed record lists deleted data
        self.world.apply(record, echo=True)

    def _relay(self, record: EditRecord) -> None:
        # The author gets its edit back too, under the server's name, and so ends on the server's order.
        message = record.with_source(self.world.source).to_bytes()
        for link in self.links:
            link.send(message)


class Client:
    """Sends a world's own edits to a server, and applies the server's.

    Attributes:
        ended: A future that is done when the connection is lost, or a record cannot be read or applied. Its
            result says why.
    """

    def __init__(self, world: VoxelWorld, address: tuple[str, int]) -> None:
        self.world, self._has_all, self._has_failed = world, False, False
        self._link = world.pool.spawn_async(self._connect(address)).result()
        self.ended = world.pool.spawn_async(self._follow(greeting(world)))
        world.on_edit.connect(self._send)

    @property
    def caught_up(self) -> bool:
        """Whether all that was built before it joined has arrived, and no record has failed."""
        return self._has_all and not self._has_failed

    @caught_up.setter
    def caught_up(self, value: bool) -> None:
        self._has_all = value

    def close(self) -> None:
        self.world.on_edit.disconnect(self._send)
        self.ended.cancel()

    async def _connect(self, address: tuple[str, int]) -> Link:
        return Link(*await asyncio.wait_for(asyncio.open_connection(*address), 10))

    async def _follow(self, expected: bytes) -> Exception:
        try:
            if await self._link.receive(SERVER_BYTES) != expected:
                raise ValueError("the server's world has another generator, seed or bounds")
            while True:
                message = await self._link.receive(SERVER_BYTES)
                record = EditRecord.from_bytes(message, SERVER_BYTES) if message else None
                self.world.call_soon(self._apply, record)  # the calls run in order, so none is awaited
        except FormatError as error:
            log.error("cannot read the server's edit: %s", error)
            self._has_failed = True
            return error
        except TROUBLE as error:
            log.info("the connection to the server has ended: %s", error)
            return error
        finally:
            self._link.writer.close()

    def _apply(self, record: EditRecord | None) -> None:
        """None says that all that was built before has been sent."""
        if self._has_failed:
            return
        if record is None:
            self._has_all = True
            return
        try:
            self.world.apply(record)
        except Exception as error:
            self._has_failed = True  # no later edit can make the world equal the server's
            self._link.fail(ValueError(f"cannot apply the server's edit: {error}"))
            raise  # the world logs it, and tells `on_error`

    def _send(self, record: EditRecord) -> None:
        if record.source == self.world.source:
            self._link.send(record.to_bytes())


def island(seed: int | None, view_distance: int, path: str | None = None) -> VoxelWorld:
    bounds = (-14, -14, -3), (14, 14, 32)
    return VoxelWorld(
        Flat(0, "dirt"), seed=seed, chunk_size=16, bounds=bounds, view_distance=view_distance, path=path
    )


def build_keep(world: VoxelWorld) -> None:
    world[-14:14, -14:14, -1] = "grass"
    world[-11:-3, -11:-5, -1] = "water"
    world.edit.cylinder((4, 5, 0), (4, 5, 10), 4.5, "cobblestone")
    world.edit.cylinder((4, 5, 10), (4, 5, 12), 5.5, "cobblestone")
    world.edit.cylinder((4, 5, 11), (4, 5, 12), 4.5, "air")
    world[3:5, 1:4, 0:3] = world[3:5, 1:3, 6:8] = "air"
    world[3:5, 3, 2] = world[3:5, 2, 6:8] = "lamp"
    world[3:5, -14:1, -1] = "gravel"


def wait_until(ready: Callable[[], bool], seconds: float = 30) -> None:
    deadline = time.monotonic() + seconds
    while not ready():
        if time.monotonic() > deadline:
            raise TimeoutError("the server does not answer")
        tick(0)
        time.sleep(0.001)


def click(base: ShowBase, worlds: list[VoxelWorld], dig: bool) -> None:
    if not base.mouseWatcherNode.has_mouse():
        return
    near, far = Point3(), Point3()
    base.camLens.extrude(base.mouseWatcherNode.get_mouse(), near, far)
    for world, block in zip(worlds, ("brick", "glass"), strict=True):
        start, end = (world.to_voxel(tuple(base.render.get_relative_point(base.cam, p))) for p in (near, far))
        if hit := world.raycast(start, [b - a for a, b in zip(start, end, strict=True)]):
            x, y, z = hit.voxel if dig else hit.adjacent
            world.edit.box((x, y, z), (x + 1, y + 1, z + 1), "air" if dig else block)  # clipped to the bounds


def build(
    base: ShowBase, seed: int | None = 0, view_distance: int = 128, path: str | None = None
) -> VoxelWorld:
    server = Server(island(seed, view_distance, path))
    server.world.add_viewer((0, 0, 0), 48, meshes=False)
    if not server.world.notes.get("built"):
        build_keep(server.world)
        server.world.notes["built"] = True

    clients = [Client(island(seed, view_distance), server.address) for _ in range(2)]
    left, right = worlds = [client.world for client in clients]
    for world, x, label in ((left, -17, "first client: brick"), (right, 17, "second client: glass")):
        world.attach(base, viewer=False, fog=False)
        world.add_viewer((0, 0, 0), 48)
        world.root.set_x(x)
        OnscreenText(label, pos=(x / 20, -0.9), scale=0.06, fg=(1, 1, 1, 1), shadow=(0, 0, 0, 1))
    wait_until(lambda: all(client.caught_up for client in clients))  # a loading screen would go here
    if not left[-8, 4, 0]:
        left[-10:-6, 2:10, 0:4] = "brick"
        right.edit.sphere((9, -7, 0), 3.5, "glass", only="air")
        wait_until(lambda: bool(right[-8, 4, 0] and left[9, -7, 0]))

    def hang_up(task: Any) -> Any:
        if not left.closed:
            return task.cont
        parts: list[Client | Server] = [*clients, server]
        for part in parts:
            part.close()
            part.world.close()
        return task.done

    base.task_mgr.add(hang_up, "hang up")
    base.accept("mouse1", click, [base, worlds, False])
    base.accept("mouse3", click, [base, worlds, True])
    base.disable_mouse()
    base.camLens.set_min_fov(36)
    base.camera.set_pos(0, -62, 40)
    base.camera.look_at(0, -2, 1)
    Overlay(left, base)
    return left


if __name__ == "__main__":
    base = ShowBase()
    build(base)
    base.run()
