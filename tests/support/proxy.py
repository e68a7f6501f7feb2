"""A TCP proxy on loopback that delays both directions, for playing through latency.

python -m tests.support.proxy LISTEN_PORT TARGET_PORT --round-trip-ms 150
"""

import argparse
import asyncio
import contextlib
import socket
import threading

from voxelecs import ThreadPoolManager

HOST = "127.0.0.1"
READS_IN_TRANSIT = 256  # of up to 64 KiB each; beyond that the sender is held back, as on a real link


class DelayProxy:
    """Forwards `port` to `target_port` until it is closed. As a context manager it closes on leaving."""

    def __init__(self, target_port, round_trip_ms=150, port=0):
        self._target_port = target_port
        self._delay = round_trip_ms / 2000
        # asyncio turns Nagle's algorithm off only for sockets whose `proto` says TCP.
        self._socket = socket.socket(
            proto=socket.IPPROTO_TCP, fileno=socket.create_server((HOST, port)).detach()
        )
        self.port = self._socket.getsockname()[1]
        self.address = f"ws://{HOST}:{self.port}"
        self._pool = ThreadPoolManager(1, thread_name="proxy")
        self._pool.spawn_async(self._serve)

    def close(self):
        """Stop listening, and cut every connection."""
        self._pool.close()
        self._socket.close()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.close()

    async def _serve(self):
        server = await asyncio.start_server(self._forward, sock=self._socket)
        try:
            await asyncio.Event().wait()
        finally:
            server.close()

    async def _forward(self, client_reader, client_writer):
        with contextlib.ExitStack() as stack, contextlib.suppress(OSError, asyncio.CancelledError):
            stack.callback(client_writer.close)
            server_reader, server_writer = await asyncio.open_connection(HOST, self._target_port)
            stack.callback(server_writer.close)
            await asyncio.gather(
                self._copy(client_reader, server_writer), self._copy(server_reader, client_writer)
            )

    async def _copy(self, reader, writer):
        loop, in_transit = asyncio.get_running_loop(), asyncio.Queue(READS_IN_TRANSIT)

        async def read():
            with contextlib.suppress(OSError):
                while data := await reader.read(65536):
                    await in_transit.put((loop.time() + self._delay, data))
            await in_transit.put((loop.time() + self._delay, b""))

        reading = loop.create_task(read())
        try:
            with contextlib.suppress(OSError):
                while True:
                    due, data = await in_transit.get()
                    await asyncio.sleep(due - loop.time())
                    if not data:
                        writer.write_eof()
                        return
                    writer.write(data)
                    await writer.drain()
        finally:
            reading.cancel()


def main():
    parser = argparse.ArgumentParser(description="Forward a TCP port on loopback, with a delay.")
    parser.add_argument("listen_port", type=int)
    parser.add_argument("target_port", type=int)
    parser.add_argument("--round-trip-ms", type=float, default=150, help="added to each round trip")
    options = parser.parse_args()
    with DelayProxy(options.target_port, options.round_trip_ms, options.listen_port) as proxy:
        print(f"{proxy.address} leads to port {options.target_port}", flush=True)
        with contextlib.suppress(KeyboardInterrupt):
            while True:
                threading.Event().wait(1)  # on Windows, Ctrl-C does not interrupt an endless wait


if __name__ == "__main__":
    main()
