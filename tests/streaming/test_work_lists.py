import math
import random
from types import SimpleNamespace

import numpy as np

from voxelecs import PoolCategory
from voxelecs.streaming.budget import Budget
from voxelecs.streaming.dirty_tracker import DirtyTracker
from voxelecs.streaming.lane import Lane
from voxelecs.streaming.rebuild_queue import RebuildQueue
from voxelecs.streaming.zones import Level


def zones_at(position, distance=400):
    return np.array([[*position, *position, distance, -1, Level.MESHED, 0, 0, 0, 0]], float)


def ranking_at(position, distance=400):
    return SimpleNamespace(size=16, zones=zones_at(position, distance))


def readers_of(voxel):
    tracker = DirtyTracker(4)
    coord = tuple(part >> 4 for part in voxel)
    tracker.note(coord, voxel, tuple(part + 1 for part in voxel), False)
    return set(tracker.readers(tracker.touched[coord]))


def test_a_voxel_is_read_by_the_chunks_within_one_voxel_diagonals_too():
    assert readers_of((1, 14, 8)) == {(0, 0, 0)}
    assert readers_of((15, 8, 8)) == {(0, 0, 0), (1, 0, 0)}
    assert readers_of((-16, -1, 8)) == {(x, y, 0) for x in (-2, -1) for y in (-1, 0)}
    assert len(readers_of((0, 15, 0))) == 8


def test_many_writes_to_a_chunk_make_one_touch():
    tracker = DirtyTracker(4)
    for x in range(3, 9):
        tracker.note((0, 0, 0), (x, 12 - x, 5), (x + 1, 13 - x, 6), x == 4)
    touched, links = tracker.take()
    (touch,) = touched.values()
    assert (touch.lo, touch.hi, touch.light, links) == ((3, 4, 5), (9, 10, 6), True, set())
    assert not tracker.touched


def test_only_the_chunks_of_one_edit_are_linked():
    tracker = DirtyTracker(4)
    for edit in ([0, 1], [5], [7, 9]):
        for x in edit:
            tracker.note((x, 0, 0), (16 * x, 0, 0), (16 * x + 1, 1, 1), False)
        tracker.end_edit()
    assert tracker.take()[1] == {((0, 0, 0), (1, 0, 0)), ((7, 0, 0), (9, 0, 0))}


def test_the_queue_gives_each_member_once_nearest_first_as_the_viewer_moves():
    rng, ranking, members = random.Random(1), ranking_at((8, 8, 8)), set()
    queue, centre = RebuildQueue(ranking), (0, 0, 0)
    for _ in range(300):
        for change, mirror in [(queue.push, members.add)] * 8 + [(queue.discard, members.discard)] * 2:
            coord = tuple(rng.randint(-4, 4) for _ in range(3))
            change(coord)
            mirror(coord)
        if rng.random() < 0.2:
            centre = tuple(rng.randint(-4, 4) for _ in range(3))
            ranking.zones = zones_at([16 * part + 8 for part in centre])
        most = rng.randint(0, 9)
        nearest = sorted(math.dist(coord, centre) for coord in members)[:most]
        taken = queue.take(most)
        assert [math.dist(coord, centre) for coord in taken] == nearest
        members -= set(taken)
        assert len(queue) == len(members)


def test_a_lane_collects_urgent_results_first_but_gives_the_others_a_step(pool):
    lane, received = Lane(pool, PoolCategory.COMPUTE), []
    for keys, urgent in [("ab", False), ("XYZ", True)]:
        lane.submit(keys, keys, lambda keys=keys: keys, urgent)
    pool.run_all()
    for _ in range(3):
        lane.collect(Budget(deadline=0), lambda key, tag, result: received.append(result))
    assert "".join(received) == "XaYbZ"


def test_what_no_zone_keeps_waits_unless_the_queue_gives_out_anything():
    for anywhere in (False, True):
        queue = RebuildQueue(ranking_at((0, 0, 0), 10), anywhere)
        queue.push((50, 0, 0))
        assert queue.take(5) == [(50, 0, 0)] * anywhere


def test_a_fair_queue_serves_a_far_member_though_a_near_one_keeps_returning():
    for fair in (False, True):
        queue, taken = RebuildQueue(ranking_at((0, 0, 0)), fair=fair), []
        queue.push((5, 0, 0))
        for _ in range(10):
            queue.push((0, 0, 0))
            taken += queue.take(1)
        assert ((5, 0, 0) in taken) == fair
