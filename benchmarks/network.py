"""A server with 100 scripted clients over loopback, and the time that a real client takes to join."""

from __future__ import annotations

import contextlib
import math
import multiprocessing
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import esper
import numpy as np
import psutil

import voxelecs
from benchmarks import bots
from benchmarks.harness import Row, apart
from tests.support.proxy import DelayProxy
from voxelecs import Body, VoxelWorld, net

CLIENTS, TICKS_A_SECOND = 100, 60
_processes = multiprocessing.get_context("spawn")
Walks = list[tuple[tuple[float, float], float]]

# The first walks alone in both, so that its bytes can be compared. The others walk in threes.
ALONE: Walks = [((0.0, 0.0), 150.0)]
SPREAD: Walks = ALONE + [((1500.0 * (1 + i // 15), 1500.0 * (i // 3 % 5)), 150.0) for i in range(CLIENTS - 1)]
CROWD: Walks = [((0.0, 0.0), 10.0 + i / 3) for i in range(CLIENTS)]


def rows(quick: bool) -> Iterator[Row]:
    seconds = 15 if quick else 60
    alone, crowd = apart(_load, ALONE, seconds), apart(_load, CROWD, seconds)
    spread = apart(_load, SPREAD, seconds, 1 if quick else 6)
    for name, run in ((f"{CLIENTS} clients spread out", spread), (f"{CLIENTS} clients in a crowd", crowd)):
        yield Row(f"{name}: tick, 99th percentile", run["p99"], "budgets")
        yield Row("the same: median tick", run["median"], "budgets")
        yield Row("the same: ticks", run["rate"], "a second")
        yield Row("the same: worst tick", run["worst"], "budgets")
        yield Row("the same: the server's processor time", run["cpu"], "cores")
        yield Row(
            "the same: memory at the end of each part", run["memory"], "MB", f" {np.round(run['memory'])}"
        )
        yield Row("the same: an edit's round trip, as bots see it at 20 steps a second", run["trip"], "ms")
        yield Row("the same: its 99th percentile", run["trip99"], "ms")
        yield Row("the same: updates of each other player in range", run["updates"], "a second")
    yield Row("to one client, alone", alone["bytes"], "bytes/s")
    yield Row(f"to that client with {CLIENTS - 1} far away", spread["bytes"][:1], "bytes/s")
    yield Row("to one client in the crowd", crowd["bytes"], "bytes/s")
    for secret in (False, True):
        for delay in (0, 150):
            ground, loaded = _joins(secret, delay, 2 if quick else 5)
            how = f"{'secret' if secret else 'shared'} seed, round trip {delay} ms"
            yield Row(f"from connect to standing on the ground, {how}", ground, "s")
            yield Row(f"the same, to every mesh within {bots.DISTANCE}", loaded, "s")


@contextlib.contextmanager
def _serving(**options: Any) -> Iterator[net.Server]:
    with (
        tempfile.TemporaryDirectory() as folder,
        VoxelWorld(seed=bots.SEED, path=Path(folder, "w.db")) as world,
    ):
        yield net.Server(world, **options)


def _tick_until(done: Callable[[], bool]) -> None:
    while not done():
        voxelecs.tick()
        time.sleep(1 / TICKS_A_SECOND)


def _timed_run(server: net.Server, seconds: float) -> list[float]:
    """The milliseconds of each tick of `Server.run`."""
    ticks: list[float] = []

    def timed_tick() -> None:
        start = time.perf_counter()
        voxelecs.tick()
        ticks.append(1000 * (time.perf_counter() - start))

    with mock.patch("voxelecs.features.net.server.tick", timed_tick):
        server.run(seconds)
    return ticks


def _load(walks: Walks, seconds: float, parts: int = 1) -> dict[str, list[float]]:
    """Figures for each of some parts of a run, once the bots have settled."""
    figures: dict[str, list[float]] = {}
    with _serving() as server:
        stop, results, process = _processes.Event(), _processes.Queue(), psutil.Process()
        child = _processes.Process(target=bots.run, args=(server.address, walks, stop, results))
        child.start()
        try:
            _tick_until(lambda: bool(server.players) or not child.is_alive())
            server.run(bots.SETTLING)
            for _ in range(parts):
                sent, cpu = server.players[0].bytes_sent, time.process_time()
                ticks = np.array(_timed_run(server, seconds)) / server.world.budget_ms
                assert len(server.players) == len(walks), "a client has gone"
                for name, value in {
                    "p99": np.percentile(ticks, 99),
                    "rate": len(ticks) / seconds,
                    "median": np.median(ticks),
                    "worst": max(ticks),
                    "cpu": (time.process_time() - cpu) / seconds,
                    "memory": process.memory_info().rss / 2**20,
                    "bytes": (server.players[0].bytes_sent - sent) / seconds,
                }.items():
                    figures.setdefault(name, []).append(float(value))
        finally:
            stop.set()
            _tick_until(lambda: not child.is_alive())
        trips, updates, refusals = results.get(timeout=5)
        assert not refusals, f"{refusals} edits were refused"
    return figures | {"trip": [1000 * trips[0]], "trip99": [1000 * trips[1]], "updates": [updates]}


def _joins(secret: bool, delay_ms: float, count: int) -> tuple[list[float], list[float]]:
    with _serving(secret_seed=secret) as server:
        port, results = int(server.address.rpartition(":")[2]), _processes.Queue()
        child = _processes.Process(target=_join, args=(port, delay_ms, count, results))
        child.start()
        while child.is_alive():
            server.run(0.5)
        ground, loaded = zip(*results.get(timeout=5), strict=True)
    return list(ground), list(loaded)


def _join(port: int, delay_ms: float, count: int, results: Any) -> None:
    """A process's work. The first join loads the kernels, and is not counted."""
    with DelayProxy(port, delay_ms) as proxy:
        url = proxy.address if delay_ms else f"ws://127.0.0.1:{port}"
        results.put([_one_join(url) for _ in range(count + 1)][1:])


def _one_join(url: str) -> tuple[float, float]:
    start, joining = time.perf_counter(), net.connect(url)
    _tick_until(joining.done)
    with joining.result() as client:
        client.world.add_viewer(client.spawn, bots.DISTANCE)
        entity = esper.create_entity(body := Body(client.world, client.spawn))
        x, y, z = map(math.floor, client.spawn)
        shown = client.world.ready((x, y, z - 1), (x + 1, y + 1, z + 1))
        _tick_until(lambda: body.on_ground and shown.done())  # it would stand on a chunk that has not arrived
        ground = time.perf_counter() - start
        esper.delete_entity(entity, immediate=True)
        _tick_until(lambda: client.world.settled)
        return ground, time.perf_counter() - start
