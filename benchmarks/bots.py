"""Scripted clients that walk and build. They speak the protocol and keep no world, so many are cheap."""

from __future__ import annotations

import itertools
import math
import time
from collections.abc import Sequence
from typing import Any

import numpy as np

from voxelecs import EditRecord, Terrain, ThreadPoolManager
from voxelecs.features.net import messages as m
from voxelecs.features.net import sockets
from voxelecs.features.net.entities.messages import MOTION, Entities, Move, hundredths
from voxelecs.features.net.limits import CLIENT_CONNECTION
from voxelecs.features.net.link import Link
from voxelecs.features.net.protocol import read_from_server
from voxelecs.voxels.edits.writes import BoxWrite

SEED, SIZE, DISTANCE = 7, 64, 256
STEPS_A_SECOND, SPEED, STEPS_AN_EDIT = 20, 4.3, 10
SETTLING = 20  # seconds before anything is measured
_REACH = DISTANCE // SIZE
_AROUND = sorted(
    (at for at in itertools.product(range(-_REACH, _REACH + 1), repeat=3) if math.hypot(*at) <= _REACH + 1),
    key=lambda at: math.hypot(*at),
)


class Bot:
    """Walks round a circle, and places a block twice a second."""

    def __init__(self, url: str, number: int, centre: tuple[float, float], radius: float) -> None:
        self.link = Link(sockets.connect(ThreadPoolManager.shared(), url, None, CLIENT_CONNECTION))
        self.link.send(m.Hello(m.VERSION, f"bot {number}", ""))
        self.centre, self.radius, self.angle, self.steps = centre, radius, 10 * number / radius, number
        self.height = Terrain().height_at(int(centre[0]), int(centre[1]), SEED) + 2
        self.has_joined, self.viewer, self.chunk, self.held = False, (math.inf,) * 3, None, set()
        self.sent_at: dict[int, float] = {}
        self.round_trips: list[float] = []
        self.refusals = self.motions = 0
        self.others = 0

    def step(self) -> None:
        self._read()
        if self.has_joined:
            self.steps += 1
            self.angle += SPEED / STEPS_A_SECOND / self.radius
            x = self.centre[0] + self.radius * math.cos(self.angle)
            y = self.centre[1] + self.radius * math.sin(self.angle)
            place = x, y, float(self.height)
            self.link.send(
                Move(0, 50 * self.steps, 65535, hundredths(math.degrees(self.angle)), False, place)
            )
            self._follow(place)
            if self.steps % STEPS_AN_EDIT == 0:
                self._build((math.floor(x) + 2, math.floor(y), self.height + self.steps % 7))
        self.link.connection.flush()

    def _read(self) -> None:
        chunks, is_asked = 0, False
        while (data := self.link.receive()) is not None:
            message = read_from_server(data)
            self.has_joined |= isinstance(message, m.Welcome)
            chunks, is_asked = chunks + isinstance(message, m.Chunk), is_asked or isinstance(message, m.Time)
            if isinstance(message, Entities):
                self.others += sum(not state.is_own for state in message.states) - len(message.gone)
                self.motions += len(message.motions) / MOTION.size / max(self.others, 1)
            if isinstance(message, m.Verdict):
                self.round_trips.append(time.perf_counter() - self.sent_at.pop(message.number))
                self.refusals += message.refusal is not None
        if chunks or is_asked:
            self.link.send(m.Acknowledge(chunks))
        if self.link.connection.ended is not None:
            raise RuntimeError(f"a bot was dropped: {self.link.connection.ended}")

    def _follow(self, place: tuple[float, float, float]) -> None:
        if math.dist(place, self.viewer) > SIZE / 8:
            self.viewer = place
            self.link.send(m.Viewpoints([(place, float(DISTANCE))]))
        x, y, z = chunk = tuple(int(part // SIZE) for part in place)
        if chunk != self.chunk:
            wanted = [(x + i, y + j, z + k) for i, j, k in _AROUND]
            left, new = list(self.held.difference(wanted)), [at for at in wanted if at not in self.held]
            self.chunk, self.held = chunk, set(wanted)
            for start in range(0, len(left), m.MAX_COORDS):
                self.link.send(m.Release(left[start : start + m.MAX_COORDS]))
            for start in range(0, len(new), m.MAX_COORDS):
                self.link.send(m.Want(new[start : start + m.MAX_COORDS], False))

    def _build(self, voxel: tuple[int, int, int]) -> None:
        write = BoxWrite(voxel, (voxel[0] + 1, voxel[1] + 1, voxel[2] + 1), 1)
        record = EditRecord([write], {1: ("brick", "planks", "glass")[self.steps % 3]}, "bot")
        self.sent_at[self.steps] = time.perf_counter()
        self.link.send(m.Edit(self.steps, record.to_bytes()))


def run(url: str, walks: Sequence[tuple[tuple[float, float], float]], stop: Any, results: Any) -> None:
    """A process's work: a bot for each centre and radius, until `stop` is set. One joins in each step."""
    bots: list[Bot] = []
    due = time.perf_counter()
    for turn in itertools.count():
        if stop.is_set():
            break
        if turn == SETTLING * STEPS_A_SECOND * 5:
            start = time.perf_counter()
            for bot in bots:
                bot.motions, bot.round_trips = 0, []
        if turn % 5 == 0 and len(bots) < len(walks):
            bots.append(Bot(url, len(bots), *walks[len(bots)]))
        for bot in bots[turn % 5 :: 5]:  # real clients are not in step with each other
            bot.step()
        due += 1 / STEPS_A_SECOND / 5
        time.sleep(max(due - time.perf_counter(), 0))
    trips = np.percentile(np.concatenate([bot.round_trips for bot in bots]), (50, 99)).tolist()
    results.put((trips, bots[-1].motions / (time.perf_counter() - start), sum(bot.refusals for bot in bots)))
