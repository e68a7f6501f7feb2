"""`world.resource`: a feature's state for one world."""

import subprocess
import sys
import weakref
from pathlib import Path

import pytest

import voxelecs
from tests.support import world_model as m
from voxelecs import ChunkError, Flat, JobQueue, Resource, UsageError


class Plain:
    def __init__(self, world):
        self.world, self.closings = world, 0

    def close(self):
        self.closings += 1


class Derived(Resource):
    closings = 0

    def close(self):
        self.closings += 1
        super().close()


@pytest.mark.parametrize("kind", [Plain, Derived])
def test_a_resource_is_made_once_for_each_world_and_closed_once_with_it(manual_world, kind):
    world, other = manual_world(), manual_world()
    assert not world.resources(kind)
    mine, others = world.resource(kind), other.resource(kind)
    assert (world.resource(kind), list(world.resources(kind))) == (mine, [mine])
    assert (mine.world, others.world) == (world, other)
    world.close()
    world.close()
    assert (mine.closings, others.closings) == (1, 0)
    with pytest.raises(UsageError, match="closed"):
        world.resource(kind)
    freed = weakref.ref(mine)
    del mine
    assert freed() is None


def test_a_world_lists_several_of_a_class_until_each_is_closed(manual_world):
    world = manual_world()
    first, second = Derived(world), Derived(world)
    assert (list(world.resources(Derived)), world.resource(Derived)) == ([first, second], first)
    first.close()
    assert (list(world.resources(Derived)), first.closed, second.closed) == ([second], True, False)
    world.close()
    assert (first.closings, second.closings, second.closed) == (1, 1, True)


def test_a_handler_that_a_resource_connects_is_called_until_the_resource_closes(manual_world):
    world, heard = manual_world(), []
    resource = Derived(world)
    resource.connect(world.changes.written, heard.append)
    world[1, 2, 30] = "stone"
    resource.close()
    world[1, 2, 31] = "stone"
    assert [write.lo for write in heard] == [(1, 2, 30)]
    with pytest.raises(UsageError, match="Derived is closed"):
        resource.connect(world.changes.written, heard.append)
    with pytest.raises(TypeError, match="a Signal and then a function"):
        Derived(world).connect(heard.append, world.changes.written)


def test_a_closing_resource_leaves_other_connections_of_the_same_handler(manual_world):
    world, heard = manual_world(), []
    world.changes.written.connect(heard.append)
    leaving, staying = Derived(world), Derived(world)
    for resource in (leaving, staying):
        resource.connect(world.changes.written, heard.append)
    leaving.close()
    world[1, 2, 30] = "stone"
    assert len(heard) == 2


@pytest.mark.parametrize("base", [object, Resource])
def test_a_resource_is_closed_before_one_that_it_was_built_on(manual_world, base):
    class User(base):
        def __init__(self, world):
            super().__init__(*[world] * (base is Resource))
            self.needed = world.resource(Plain)

        def close(self):
            self.found_it_open = not self.needed.closings

    with manual_world() as world:
        user = world.resource(User)
    assert user.found_it_open


@pytest.mark.parametrize("base", [Plain, Derived, JobQueue])
def test_a_constructor_that_raises_leaves_nothing_and_is_tried_again(shown_world, base):
    world, attempts = shown_world(Flat(4))[0], []

    class Fragile(base):
        def __init__(self, world):
            super().__init__(world)
            attempts.append(weakref.ref(self))
            if len(attempts) == 1:
                raise KeyError("first")

    with pytest.raises(KeyError, match="first"):
        world.resource(Fragile)
    assert not world.resources(Fragile)
    assert world.resource(Fragile) is attempts[1]()
    assert attempts[0]() is None


def test_a_close_that_raises_is_logged_and_the_rest_still_close(manual_world, caplog):
    world = manual_world()
    first = world.resource(Plain)
    world.resource(type("Broken", (Plain,), {"close": lambda self: 1 / 0}))
    last = world.resource(Derived)
    world.close()
    assert (world.closed, first.closings, last.closings) == (True, 1, 1)
    assert "ZeroDivisionError" in caplog.text


def test_settle_ticks_until_no_resource_is_busy(manual_world):
    class Chores(Resource):
        left = 5
        busy = property(lambda self: self.left > 0)

    def work(world, budget):
        world.resource(Chores).left -= 1

    world = manual_world()
    chores = world.resource(Chores)
    assert not world.settled
    voxelecs.add_system(m.system(work))
    world.settle(30)
    assert (chores.left, world.settled) == (0, True)


def test_a_resource_brings_its_system_which_goes_with_the_last_world(manual_world):
    calls = []
    kind = type(m.system(lambda world, budget: calls.append(1), stage=50))
    with manual_world() as world:
        for _ in range(2):
            Resource(world).require_system(kind)
        voxelecs.tick(0)
    manual_world()
    voxelecs.tick(0)
    assert calls == [1]


def test_what_a_resource_reports_or_calls_reaches_on_error(shown_world, caplog):
    world, _, _ = shown_world(Flat(4))
    errors, resource = m.record(world.on_error), Resource(world)
    world.call_soon(resource.call, divmod, 1, 0)
    world.call_soon(resource.report, ChunkError((1, 0, 0), "mine"))
    with pytest.raises(ChunkError, match="mine"):
        world.settle(30)
    assert [(type(event.error), event.coord, event.entity) for event in errors] == [
        (ZeroDivisionError, None, None),
        (ChunkError, (1, 0, 0), world.chunk_at((1, 0, 0))),
    ]


def test_bad_arguments_are_named(manual_world):
    with pytest.raises(TypeError, match="kind"):
        manual_world().resource(lambda world: None)
    with pytest.raises(TypeError, match="world"):
        Resource(None)


def test_a_game_imports_no_feature_that_it_does_not_use():
    code = """
import sys, voxelecs
with voxelecs.VoxelWorld(voxelecs.Flat(), chunk_size=16, view_distance=16) as world:
    world.add_viewer((0, 0, 0))
    world[0, 0, 0] = "stone"
    world.settle(60)
    print(*sys.modules, *world.stats.system_ms)
"""
    done = subprocess.run(
        [sys.executable, "-c", code],
        cwd=Path(__file__).parents[2],
        capture_output=True,
        text=True,
        check=True,
    )
    unused = "features.lod", "block_updates", "physics", "overlay", "panda3d", "components.body"
    unused += "systems.rules", "systems.bodies", "systems.colliders", "RuleSystem", "BodySystem", "Collider"
    assert "voxelecs.systems.mesh" in done.stdout.split()
    assert not [name for name in done.stdout.split() if any(part in name for part in unused)]


def test_a_layer_that_fails_to_start_leaves_the_systems(shown_world):
    class Broken(voxelecs.Layer):
        def __init__(self, world):
            super().__init__(world)
            raise KeyError("broken")

    world, _, viewer = shown_world()
    with pytest.raises(KeyError):
        world.resource(Broken)
    viewer.position = (100, 8, 8)
    world.settle(30)
    assert world.chunk_at((6, 0, 0)) is not None
    assert not world.resources(Broken)
