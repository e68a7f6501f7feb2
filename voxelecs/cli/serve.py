"""Share a save over the network, with no window."""

from __future__ import annotations

import argparse
import contextlib
import hashlib
import hmac
import importlib
import logging
import math
import signal
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from voxelecs.cli.display import count
from voxelecs.cli.password import add_password_argument, read_password

if TYPE_CHECKING:
    from ssl import SSLContext

    from voxelecs.net import Player, Server

DEFAULT_PORT = 30100

_RATE = 60  # ticks a second
_CHECK_SECONDS = 0.1  # between looks at the signals, and between ticks with no players; longer delays a login
_BUDGET_MS = 8  # half a tick, which leaves the interpreter to the sockets and the workers for the rest
_NOTE = "voxelecs serve"
_NOTE_SECONDS = 60  # between notes of the time of day, each of which writes to the disk
# Windows' SIGBREAK is left to the world: when the console closes, the process ends as its handler returns.
_STOP_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]

_log = logging.getLogger("voxelecs")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("file", metavar="FILE.db", type=Path, help="the save, which is made if it does not exist")
    add("--seed", type=int, metavar="N", help="a new world's seed")
    add("--smooth", action="store_true", help="give a new world smooth ground")
    add("--host", default="127.0.0.1", help="the address to listen on; 0.0.0.0 lets other machines join")
    add("--port", type=_port, default=DEFAULT_PORT, metavar="N", help="default: %(default)s; 0 for any")
    add("--cert", type=Path, metavar="FILE", help="a PEM certificate chain, for TLS")
    add("--key", type=Path, metavar="FILE", help="its private key, unless that is in the same file")
    add_password_argument(parser)
    add("--secret-seed", action="store_true", help="send whole chunks, and never the seed")
    add("--max-players", type=count, default=128, metavar="N", help="default: %(default)s")
    add("--view-distance", type=count, default=320, metavar="N", help="the most voxels that a player sees")
    add("--day-length", type=_seconds, default=1200, metavar="SECONDS", help="default: 1200; 0 stops the sun")


def run(args: argparse.Namespace) -> None:
    # What can be refused cheaply comes before the save is opened.
    importlib.import_module("voxelecs.features.net.sockets")
    password, tls = read_password(args), _tls(args.cert, args.key)
    from voxelecs import net
    from voxelecs.cli.served_world import open_world

    limits = net.Limits(players=args.max_players, view_distance=args.view_distance)
    with open_world(args.file, args.seed, args.secret_seed, args.smooth) as served:
        served.world.budget_ms = _BUDGET_MS
        server = net.Server(
            served.world,
            args.host,
            args.port,
            ssl=tls,
            secret_seed=args.secret_seed,
            check_login=_password_check(password) if password else None,
            limits=limits,
        )
        server.spawn = served.spawn or server.spawn
        server.sky.day_length = args.day_length or None
        _restore_time(server)
        with _catching_signals() as caught:
            served.world.save().result()  # a new save is known as the sandbox's only by what it holds
            served.has_started = True
            print(f"Serving {args.file} at {server.address}", flush=True)
            _tick_until(server, caught)
            server.close()
            _note_time(server)
            served.world.close()
    _log.info("%s is saved", args.file)


def _tick_until(server: Server, caught: list[int]) -> None:
    noted_at = time.monotonic()
    while not caught:
        server.run(_CHECK_SECONDS, rate=_RATE if server.players else 1 / _CHECK_SECONDS)
        if (now := time.monotonic()) - noted_at >= _NOTE_SECONDS:
            _note_time(server)
            noted_at = now


@contextlib.contextmanager
def _catching_signals() -> Iterator[list[int]]:
    """Gives a list to which signals are added. One that is ignored, as under `nohup`, stays so."""
    caught: list[int] = []
    with contextlib.ExitStack() as stack:
        for number in _STOP_SIGNALS:
            if (before := signal.getsignal(number)) not in (signal.SIG_IGN, None):
                signal.signal(number, lambda number, frame: caught.append(number))
                # Any handler but Python's own is the world's, which will have been closed.
                stack.callback(signal.signal, number, before if number == signal.SIGINT else signal.SIG_DFL)
        yield caught


def _note_time(server: Server) -> None:
    note = {"time_of_day": server.sky.time_of_day}
    if note["time_of_day"] != _noted_time(server):
        server.world.notes[_NOTE] = note


def _noted_time(server: Server) -> float | None:
    from voxelecs import StorageError

    with contextlib.suppress(StorageError):  # a damaged note is replaced
        match server.world.notes.get(_NOTE):
            case {"time_of_day": float(time_of_day)} if 0 <= time_of_day <= 1:
                return time_of_day
    return None


def _restore_time(server: Server) -> None:
    if (time_of_day := _noted_time(server)) is not None:
        server.sky.time_of_day = time_of_day


def _password_check(password: str) -> Callable[[Player], str | None]:
    def digest(text: str) -> bytes:  # digests are of one length, so the time taken does not tell that either
        return hashlib.sha256(text.encode(errors="surrogatepass")).digest()

    def check(player: Player) -> str | None:
        if hmac.compare_digest(digest(player.password), expected):
            return None
        return "the password is wrong" if player.password else "the server needs a password"

    expected = digest(password)
    return check


def _tls(certificate: Path | None, key: Path | None) -> SSLContext | None:
    if certificate is None:
        if key is not None:
            raise ValueError("--key needs --cert")
        return None
    import ssl

    def refuse_to_ask() -> str:
        raise ValueError(f"the key in {key or certificate} is encrypted; give one with no passphrase")

    for path in filter(None, (certificate, key)):
        path.open("rb").close()  # OpenSSL's error would not name the file
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        context.load_cert_chain(certificate, key, refuse_to_ask)
    except ssl.SSLError as error:
        cause = (error.reason or "").lower().replace("_", " ") or "a PEM certificate and its key are needed"
        raise ValueError(f"cannot use {certificate}{f' with {key}' if key else ''}: {cause}") from error
    return context


def _port(text: str) -> int:
    if not text.isdecimal() or int(text) > 65535:
        raise argparse.ArgumentTypeError(f"must be a whole number from 0 to 65535, not {text!r}")
    return int(text)


def _seconds(text: str) -> float:
    with contextlib.suppress(ValueError):
        if 0 <= float(text) < math.inf:
            return float(text)
    raise argparse.ArgumentTypeError(f"must be a number of seconds, 0 or more, not {text!r}")
