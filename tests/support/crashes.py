"""Kills a program that edits and saves, at random moments, and checks what its save holds.

    python -m tests.support.crashes FOLDER RUNS [SEED]

Each victim is forked from this warm process, which starts no thread; on Windows it is spawned, and warms up
first. Edit number n writes n into the notes, and into voxels and data of several chunks, loaded and not; and
it adds one voxel to a trail. Half of the victims are given a save of version 1, with scheduled ticks, and
must migrate it.

With each edit, the loaded saved entities change chunks, and one takes a coin from a chest in the voxel data.
One of them is also deleted, and replaced by a new one with its name and its coins.
"""

import collections
import contextlib
import json
import multiprocessing
import random
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import esper
import numpy as np

from tests.support.old_saves import downgrade_to_version_1
from voxelecs import Body, Empty, Persistent, RawVoxels, ThreadPoolManager, VoxelWorld, tick
from voxelecs.features.block_updates import entries
from voxelecs.features.entities import records
from voxelecs.voxels.saving.report import examine

NEAR, FAR = (slice(-20, 20), slice(-20, 20), slice(-4, 4)), (slice(990, 1030), slice(0, 20), slice(0, 2))
RUNS_A_FILE = 5
TICKING = [(x, y, 9) for x in range(40) for y in range(25)]  # chunks
STOPS, THIEVES, CHEST = (0, 500, 1000), 40, (5, 5, 5)
CAN_FORK = sys.platform != "win32"
VICTIMS = multiprocessing.get_context("fork" if CAN_FORK else "spawn")


@dataclass
class Thief:
    name: int
    coins: int = 0


def opened(path, threads):
    pool = ThreadPoolManager(threads)
    world = VoxelWorld(Empty(), chunk_size=16, path=path, view_distance=16, light=False, pool=pool)
    world.persist(Thief)
    return world


def add_thief(world, thief):
    place = (STOPS[thief.name % 3], 0, 0)
    parts = [Body(world, place, gravity=0), Persistent()] if thief.name % 2 else [Persistent(place)]
    esper.create_entity(*parts, thief)


def move_thieves(world, rng):
    loaded = [(entity, thief) for entity, thief in esper.get_component(Thief) if esper.entity_exists(entity)]
    for entity, _ in loaded:
        mover = esper.try_component(entity, Body) or esper.component_for_entity(entity, Persistent)
        stop = rng.choice(STOPS) if rng.random() < 0.02 else round(mover.position[0] / 500) * 500
        mover.position = (stop + rng.choice((-0.5, 0.5)), rng.choice((-0.5, 0.5)), 0)
    if loaded:
        entity, thief = rng.choice(loaded)
        world.data[CHEST] = world.data.get(CHEST, 0) - 1
        esper.delete_entity(entity, immediate=rng.random() < 0.5)
        add_thief(world, Thief(thief.name, thief.coins + 1))


def check_thieves(world, has_thieves):
    """The save is read twice: as a game does, and blob by blob."""
    for stop in STOPS:
        world.add_viewer((stop, 0, 0), 2, meshes=False)
    chunks = [(x, y, 0) for x in range(-1, 64) for y in (-1, 0)]
    blobs = world.resource(RawVoxels).read_blobs("entities", chunks).values()
    assert sum(len(records.decode(blob).entities) for blob in blobs) == THIEVES * has_thieves
    world.settle(60)
    thieves = [thief for _, thief in esper.get_component(Thief)]
    assert sorted(thief.name for thief in thieves) == list(range(THIEVES * has_thieves))
    assert sum(thief.coins for thief in thieves) == -world.data.get(CHEST, 0) * has_thieves


def pattern(number, box):
    shape = [part.stop - part.start for part in box]
    return np.random.default_rng(number).integers(1, 9, shape) * (number > 0)


def trail(number):
    return 3 * number, -100, 0


def play(path, pipe, rng, last_without_thieves):
    """Reports its start, and then each acknowledged save, down the pipe. It never returns."""
    if not CAN_FORK:
        warm_up(path.with_name("warm.db"))
    pipe.send(0)
    world = opened(path, 1)
    world.saves.interval = 0.01
    viewer = world.add_viewer((0, 0, 0), 24, meshes=False)
    number = world.notes.get("number", 0)
    while True:
        number += 1
        with world.batch():
            world[NEAR], world[FAR] = pattern(number, NEAR), pattern(number, FAR)
            world.data[0, 0, 0] = world.data[1000, 0, 0] = number
            world[trail(number)] = "stone"
            if number == last_without_thieves + 1:
                world.data[CHEST] = 0
                for name in range(THIEVES):
                    add_thief(world, Thief(name))
            move_thieves(world, rng)
        world.notes["number"] = number
        if rng.random() < 0.4:
            saved = world.save()
            saved.add_done_callback(lambda f, n=number: f.exception() or pipe.send(n))
            if rng.random() < 0.5:
                saved.result()
        if rng.random() < 0.2:
            viewer.position = (rng.choice(STOPS), 0, 0)
        tick(0)


def make_version_1(path):
    voxels = [16 * part for coord in TICKING for part in coord]
    ticks = [{"block": "stone", "event": "tick", "steps": 7, "voxels": voxels}]
    downgrade_to_version_1(path, json.dumps({"version": 1, "ticks": ticks, "changes": []}))


def check(path, acknowledged, has_ticks, last_without_thieves):
    """Returns the number of the last edit that the save holds."""
    world = opened(path, 0)
    number = world.notes.get("number", 0)
    assert number >= acknowledged, f"edit {acknowledged} was acknowledged, and the save ends at {number}"
    for box in (NEAR, FAR):
        np.testing.assert_array_equal(world[box], pattern(number, box))
    assert world.data.get((0, 0, 0), 0) == world.data.get((1000, 0, 0), 0) == number
    assert [bool(world[trail(n)]) for n in range(1, number + 9)] == [True] * number + [False] * 8
    blobs = world.resource(RawVoxels).read_blobs("rules", TICKING)
    steps = [entries.decode(blob, coord, 4).rows[:, entries.STEP].tolist() for coord, blob in blobs.items()]
    assert steps == [[7]] * len(TICKING) * has_ticks
    check_thieves(world, number > last_without_thieves)
    world.close(save=False)
    assert examine(path).problems == []
    return number


def kill_once(path, rng, migrates, last_without_thieves):
    """Returns the last acknowledged edit, and whether the kill fell inside a transaction."""
    reader, writer = VICTIMS.Pipe(duplex=False)
    size = migrates and path.stat().st_size
    arguments = path, writer, random.Random(rng.random()), last_without_thieves
    victim = VICTIMS.Process(target=play, args=arguments, daemon=True)
    victim.start()
    writer.close()
    with reader:
        heard = [reader.recv()]
        if migrates and rng.random() < 0.5:  # the file grows as the migration is committed
            deadline = time.monotonic() + 5
            while path.stat().st_size == size and time.monotonic() < deadline:
                pass
        else:
            if not migrates and rng.random() < 0.8:  # the others may die as they open or create it
                heard.append(reader.recv())
            time.sleep(rng.uniform(0, 0.12 if any(heard) else 0.05))
        victim.kill()
        victim.join()
        assert victim.exitcode < 0, "the victim died by itself"
        with contextlib.suppress(EOFError):
            while True:
                heard.append(reader.recv())
    journal = Path(f"{path}-journal")
    hot = journal.exists() and any(journal.read_bytes()[:28])
    return max(heard), hot


def warm_up(path):
    path.unlink(missing_ok=True)
    with opened(path, 0) as world:
        world.add_viewer((0, 0, 0), 24, meshes=False)
        world.settle()
        world[NEAR], world[0, 0, 0] = pattern(1, NEAR), 0
        add_thief(world, Thief(1))


def run(folder, runs, seed=0):
    rng, tally, number = random.Random(seed), collections.Counter(), 0
    warm_up(Path(folder, "warm.db"))
    for count in range(runs):
        path = Path(folder, f"{count // RUNS_A_FILE}.db")
        migrates = count % RUNS_A_FILE in (2, 4) or count % (2 * RUNS_A_FILE) == 3
        if count % RUNS_A_FILE == 0:
            number = last_without_thieves = 0
        if migrates:
            make_version_1(path)
            last_without_thieves = number  # that version has no entities
        acknowledged, hot = kill_once(path, rng, migrates, last_without_thieves)
        if migrates and examine(path).facts["format"].endswith("1"):
            tally.update(before_the_migration_was_kept=1, inside_its_commit=hot)
        number = check(path, max(acknowledged, number), count % RUNS_A_FILE >= 2, last_without_thieves)
        tally.update(with_entities=number > last_without_thieves)
        tally.update(
            kills=1, of_version_1=migrates, after_a_save=bool(acknowledged), inside_a_transaction=hot
        )
    return tally


if __name__ == "__main__":
    print(dict(run(sys.argv[1], *map(int, sys.argv[2:]))))
