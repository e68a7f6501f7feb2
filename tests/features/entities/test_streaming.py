"""Entities leave and return with their chunks, and are never lost or doubled."""

import copy
import inspect
import random
from dataclasses import dataclass

import esper
import numpy as np
import pytest
from panda3d.core import NodePath

import voxelecs
from tests.support.herd import Herd, Pig, pigs, place_of
from tests.support.processes import python
from voxelecs import (
    Body,
    Flat,
    Persistent,
    Planet,
    PoolCategory,
    RawVoxels,
    ReadFailed,
    StorageError,
    VoxelWorld,
)
from voxelecs.testing import ManualPool

HOME, AWAY = (8, 8, 8), (500, 8, 8)


def go(world, viewer, place):
    viewer.position = place
    world.settle(60)


def tick_until(world, done, skipping=()):
    for _ in range(200):
        if done():
            return
        for job in world.pool.pending():
            if job.category not in skipping:
                world.pool.run(job)
        voxelecs.tick(0)
    raise AssertionError("it never happened")


@pytest.mark.parametrize("has_path", [True, False])
def test_an_entity_leaves_and_returns_with_its_chunk(farm, path, has_path):
    world, heard = farm(path=path if has_path else None), []
    world.entities.on_unloading.connect(lambda entity: heard.append(("left", place_of(entity))))
    world.entities.on_loaded.connect(lambda entity: heard.append(("back", place_of(entity))))
    marker = Persistent()
    esper.create_entity(Body(world, (3, 4, 0)), marker, Pig("Rosa", 2.5))
    esper.create_entity(Persistent((-0.5, 4, 0)), Pig("Statue"))
    for _ in range(2):
        go(world, farm.viewer, AWAY)
        assert (pigs(), len(world.bodies), world.entities.get(marker.id)) == ({}, 0, None)
        world.save().result()
        go(world, farm.viewer, HOME)
        assert world.entities.get(marker.id) == pigs()["Rosa"]
        assert esper.component_for_entity(pigs()["Rosa"], Pig) == Pig("Rosa", 2.5)
        assert not esper.has_component(pigs()["Statue"], Body)
    places = [(3, 4, 0), (-0.5, 4, 0)]
    assert sorted(heard) == sorted((what, place) for what in ("left", "back") * 2 for place in places)


def test_a_game_that_registers_nothing_still_saves_its_bodies(path):
    with VoxelWorld(Flat(), chunk_size=16, path=path) as world:
        esper.create_entity(Body(world, (3, 4, 0)), marker := Persistent())
    assert not esper.get_component(Body)
    with VoxelWorld(path=path) as world:
        world.ready((0, 0, 0), (16, 16, 16), meshes=False).result(60)
        assert [(each.id, place_of(entity)) for entity, each in esper.get_component(Persistent)] == [
            (marker.id, (3, 4, 0))
        ]


def test_an_entity_that_is_older_than_its_world_is_saved(farm, path):
    esper.create_entity(marker := Persistent((1, 1, 1)))
    VoxelWorld(Flat(), chunk_size=16, path=path).close()
    assert farm().entities.get(marker.id) is not None


def test_every_setting_of_a_body_returns(farm):
    world, settings = farm(), {}
    for index, (name, parameter) in enumerate(inspect.signature(Body).parameters.items()):
        if isinstance(parameter.default, bool):
            settings[name] = not parameter.default
        elif name not in ("world", "node"):
            settings[name] = 0.25 + index / 64 if isinstance(parameter.default, float) else (index, 0.1, 2.0)
    for name, gravity in (("pulled", 9.0), ("sideways", (1.0, 2.0, 3.0))):
        esper.create_entity(Body(world, **settings | {"gravity": gravity}), Persistent(), Pig(name))
    world.close()
    farm()
    for name, gravity in (("pulled", 9.0), ("sideways", (1.0, 2.0, 3.0))):
        body = esper.component_for_entity(pigs()[name], Body)
        assert {key: getattr(body, key) for key in settings} == settings | {"gravity": gravity}


def test_a_body_on_the_side_of_a_planet_returns_standing(path):
    for is_first in (True, False):
        with VoxelWorld(Planet(radius=40), chunk_size=16, path=path, light=False) as world:
            world.add_viewer((-45, 0, 0), 24, meshes=False)
            world.settle(60)
            if is_first:
                esper.create_entity(Body(world, (-64, 0.5, 0.5), buoyancy=0), Persistent())
                for _ in range(300):
                    voxelecs.tick(1 / 60)
            ((_, body),) = esper.get_component(Body)
            assert (body.up, body.on_ground) == ((-1, 0, 0), True)


def test_entities_made_before_their_chunks_stay_the_same_objects(farm):
    world = farm(settle=False, budget_ms=0)
    entity = esper.create_entity(Body(world, (20, 8, 0)), Persistent(), Pig("Rosa"))
    world.saves.interval = 0
    tick = 0
    while tick < 20 or not world.chunk_at((1, 0, 0)):
        voxelecs.tick(0)
        tick += 1
    world.saves.interval = None
    world.settle(60)
    assert pigs() == {"Rosa": entity}


def test_an_entity_in_unloaded_space_leaves_after_a_save(farm):
    world = farm()
    esper.create_entity(Body(world, AWAY), Persistent(), Pig("Rosa"))
    world.save()
    world.settle(60)
    assert not pigs()
    go(world, farm.viewer, AWAY)
    assert place_of(pigs()["Rosa"]) == AWAY


def test_an_entity_outside_the_bounds_belongs_to_the_nearest_chunk(farm):
    options = {"bounds": ((0, 0, -4), (16, 16, 16))}
    with farm(**options) as world:
        esper.create_entity(Body(world, (-300, 8, -900), gravity=0), Persistent(), Pig("Rosa"))
    farm(**options)
    assert place_of(pigs()["Rosa"]) == (-300, 8, -900)


def test_always_loaded_entities_are_there_at_once_and_stay(farm):
    with farm() as world:
        esper.create_entity(Body(world, AWAY), Persistent(always_loaded=True), Pig("Player"))
        esper.create_entity(Persistent(), Pig("Nowhere"))
    world, heard = farm(settle=False), []
    before = pigs()
    assert sorted(before) == ["Nowhere", "Player"]
    world.entities.on_loaded.connect(heard.append)
    for place in (AWAY, HOME):
        go(world, farm.viewer, place)
    assert (pigs(), sorted(heard)) == (before, sorted(before.values()))


def test_what_handlers_change_is_saved_also_at_closing(farm):
    def feed(entity):
        esper.component_for_entity(entity, Pig).hunger += 1

    with farm() as world:
        world.entities.on_unloading.connect(feed)
        esper.create_entity(
            Body(world, HOME, node=(node := NodePath("root").attach_new_node("pig"))),
            Persistent(),
            Pig("Rosa"),
        )
        go(world, farm.viewer, AWAY)
        assert not node.has_parent()
        go(world, farm.viewer, HOME)
    with farm() as world:
        assert esper.component_for_entity(pigs()["Rosa"], Pig).hunger == 2
        world.changes.saving.connect(lambda _: feed(pigs()["Rosa"]))
        world.save().result()
        world.close(save=False)
    farm()
    assert esper.component_for_entity(pigs()["Rosa"], Pig).hunger == 3


def test_a_handler_may_delete_an_entity_or_keep_it(farm):
    world, loaded = farm(), []

    @world.entities.on_unloading.connect
    def decide(entity):
        if entity == despawned:
            esper.delete_entity(entity)
        else:
            esper.component_for_entity(entity, Persistent).position = AWAY

    despawned = esper.create_entity(Persistent(HOME), Pig("Wild"))
    pet = esper.create_entity(Persistent(HOME), Pig("Pet"))
    world.entities.on_loaded.connect(loaded.append)
    world.save()
    far = world.add_viewer(AWAY, meshes=False)
    world.settle(60)
    go(world, farm.viewer, AWAY)
    far.remove()
    assert (pigs(), loaded) == ({"Pet": pet}, [pet])
    world.entities.on_unloading.disconnect(decide)
    go(world, farm.viewer, HOME)
    assert not pigs()


@pytest.mark.parametrize("signal", ["on_loaded", "on_unloading", "on_first_generated"])
def test_a_handler_may_close_the_world(farm, signal):
    with farm() as world:
        for name in "abc":
            esper.create_entity(Persistent(HOME), Pig(name))
    world = farm(settle=False)
    getattr(world.entities, signal).connect(lambda _: world.close())
    for place in (HOME, AWAY):
        if not world.closed:
            go(world, farm.viewer, place)
    assert (world.closed, pigs()) == (True, {})
    farm()
    assert sorted(pigs()) == ["a", "b", "c"]


@pytest.mark.parametrize("change", ["delete", "move"])
def test_a_read_that_began_earlier_brings_back_no_entity(farm, change):
    world = farm(pool=ManualPool(), budget_ms=None)
    entity = esper.create_entity(marker := Persistent((100, 8, 8)), Pig("Rosa"))
    second = world.add_viewer((100, 8, 8), 0, meshes=False)
    world.save()
    tick_until(world, lambda: world.peek(100, 8, 8) is not None and world.pool.pending(PoolCategory.FILE_IO))
    reads = [world.pool.start(job) for job in world.pool.pending(PoolCategory.FILE_IO)]
    if change == "delete":
        esper.delete_entity(entity)
    else:
        marker.position = AWAY
    world.save().result()
    tick_until(world, lambda: not pigs() and not esper.entity_exists(entity))
    for job in reads:
        world.pool.release(job)
    world.settle(60)
    assert not pigs()
    go(world, second, AWAY)
    assert len(pigs()) == (change == "move")


@pytest.mark.parametrize("seed", range(6))
def test_any_order_of_moves_saves_and_jobs_keeps_each_entity_once(farm, path, seed):
    rng, herd, pool = random.Random(seed), Herd(), ManualPool()
    options = {"pool": pool, "settle": False, "path": path if seed % 3 else None, "view_distance": 0}
    herd.open(world := farm(**options))
    for _ in range(700):
        place = (rng.choice([8, 15.5, 16, -0.5, 100, 200]), 8, 8)
        action = rng.choices(["act", "go", "save", "reopen", "tick"], [6, 1, 2, 0.1 * bool(seed % 3), 12])[0]
        if action == "act":
            herd.act(rng, place)
        elif action == "go":
            farm.viewer.position = place
        elif action == "save":
            world.save()
        elif action == "reopen":
            pool.release_all()
            world.close()
            herd.open(world := farm(**options))
        else:
            for job in pool.held():
                rng.choice([pool.release, id])(job)
            for job in rng.sample(pool.pending(), len(pool.pending())):
                rng.choice([pool.run, pool.start, id])(job)
            world.budget_ms, world.saves.interval = rng.choice([0, None]), None
            voxelecs.tick(0)
        herd.check()
    pool.release_all()
    herd.check_all_return()
    farm.viewer.remove()
    world.settle(60)
    herd.check_all_leave()


def test_a_box_and_a_chunk_hold_bodies_and_placed_entities(farm):
    world, other = farm(), farm(path=None)
    inside = [
        esper.create_entity(Persistent((0, 15.9, 0))),
        esper.create_entity(Body(world, HOME), Persistent(HOME)),
    ]
    esper.create_entity(Persistent((16, 8, 8)))
    esper.create_entity(Persistent(HOME, world=other))
    esper.create_entity(Body(world, AWAY), Persistent(HOME))
    esper.delete_entity(esper.create_entity(Persistent(HOME)))
    assert world.entities_in_chunk((0, 0, 0)) == world.entities_in((0, 0, 0), (9, 16, 9)) == inside


def test_opening_a_save_compiles_what_its_entities_need(farm, monkeypatch):
    with farm() as world:
        esper.create_entity(Body(world, AWAY, solid=True), Persistent())
    asked = set()
    monkeypatch.setattr(voxelecs.Queries, "warm_up", lambda self, *names: asked.update(names))
    farm(settle=False)
    assert asked == {"bodies", "many_bodies", "solid_bodies"}


def test_a_crowded_chunk_loads_a_step_at_a_time(farm):
    with farm():
        for index in range(50):
            esper.create_entity(Persistent(HOME), Pig(str(index)))
    world, counts = farm(pool=ManualPool(), budget_ms=0, settle=False, view_distance=0), [0]
    tick_until(world, lambda: counts.append(len(pigs())) or counts[-1] == 50)
    assert np.diff(counts).max() == 1


def test_entities_still_leave_when_the_budget_is_used_up(farm):
    world = farm(pool=ManualPool(), view_distance=0)
    for index in range(2000):
        esper.create_entity(Persistent(AWAY), Pig(str(index)))
    world.save()
    world.budget_ms = 1e-6
    tick_until(world, lambda: not esper.get_component(Pig))


def test_a_copy_or_a_shared_marker_becomes_another_entity(farm):
    world, marker = farm(path=None), Persistent(HOME)
    for name, each in zip("abcd", (marker, marker, copy.copy(marker), copy.deepcopy(marker)), strict=True):
        esper.create_entity(each, Pig(name))
    for place in (AWAY, HOME):
        go(world, farm.viewer, place)
    assert sorted(pigs()) == list("abcd")
    esper.create_entity(esper.component_for_entity(original := pigs()["a"], Persistent), Pig("e"))
    id = esper.component_for_entity(original, Persistent).id
    world.save()
    assert world.entities.get(id) == original
    assert len({each.id for _, each in esper.get_component(Persistent)}) == 5


@pytest.mark.parametrize("how", ["clear", "delete"])
def test_emptying_esper_does_not_empty_the_save(farm, esper_context, how):
    world = farm()
    esper.create_entity(Body(world, HOME), Persistent(), Pig("Rosa"))
    esper.create_entity(Persistent(), Pig("Player"))
    world.save()
    if how == "clear":
        esper.clear_database()
        esper.create_entity(Persistent(HOME), Pig("New"))
        world.save()
        world.settle(60)
        assert sorted(pigs()) == ["New", "Player", "Rosa"]
        esper.delete_entity(pigs()["New"])
        world.save()
        esper.clear_database()
    else:
        esper.switch_world("menu")
        esper.delete_world(esper_context)
    world.close()
    farm()
    assert sorted(pigs()) == ["Player", "Rosa"]


def test_the_marker_of_an_unloaded_entity_makes_another(farm):
    world, marker = farm(), Persistent(HOME)
    for name, place in (("first", HOME), ("second", AWAY)):
        marker.position = place
        esper.create_entity(marker, Pig(name))
        go(world, farm.viewer, AWAY)
    world.save()
    go(world, world.add_viewer(HOME, meshes=False), HOME)
    assert (sorted(pigs()), world.entities.get(marker.id)) == (["first", "second"], pigs()["first"])


@pytest.mark.parametrize("how", ["close", "error"])
def test_a_handler_inside_a_save_does_not_part_voxels_from_entities(farm, how):
    world = farm()
    esper.create_entity(Persistent(HOME), pig := Pig("Rosa"))

    def eat(_):
        world[0, 0, -1], pig.hunger = "air", 5
        if how == "close":
            world.close()

    pig.hunger = 0 if how == "close" else "bad"
    (world.changes.saving if how == "close" else world.on_error).connect(eat)
    world.save().result()
    world.close(save=False)
    farm.errors.clear()
    assert (farm()[0, 0, -1], esper.component_for_entity(pigs()["Rosa"], Pig).hunger) == (0, 5)


def test_failed_saves_keep_only_the_newest_blobs(farm, monkeypatch):
    world, held = farm(), []
    esper.create_entity(Persistent(HOME), pig := Pig("Rosa"))

    def fail(store, snapshots):
        held.append(sum(len(snapshot.blobs) for snapshot in snapshots))
        raise StorageError("the disk is full")

    with monkeypatch.context() as patch:
        patch.setattr("voxelecs.voxels.saving.store.Store.write", fail)
        for pig.hunger in range(3):
            assert world.save().exception()
    world.close()
    farm()
    assert (held, esper.component_for_entity(pigs()["Rosa"], Pig).hunger) == ([1, 1, 1], 2)


def test_a_world_saves_its_own_entities_from_any_esper_context(farm, tmp_path):
    preview, first, second = farm(path=None), farm(), farm(path=tmp_path / "ship.db")
    esper.create_entity(Body(second, HOME), marker := Persistent(), Pig("Sailor"))
    esper.create_entity(Persistent(HOME, world=second), Pig("Cargo"))
    esper.create_entity(Persistent(HOME), Pig("Rosa"))
    assert (first.entities.get(marker.id), second.entities.get(marker.id)) == (None, pigs()["Sailor"])
    esper.switch_world("menu")
    for world in (preview, first, second):
        world.close()
    with farm():
        assert sorted(pigs()) == ["Rosa"]
    with farm(path=tmp_path / "ship.db"):
        assert sorted(pigs()) == ["Cargo", "Sailor"]


def test_an_edit_does_not_start_a_save_between_a_chest_and_a_pocket(farm):
    world, saves = farm(), []
    world.saves.interval = None
    world.changes.saving.connect(saves.append)
    world.set_many([(16 * x, 0, 100) for x in range(600)], "brick")
    assert not saves
    voxelecs.tick(0)
    assert len(saves) == 1
    world.save().result()
    world.set_many(
        [(16 * x, 32, 100) for x in range(5000)], "brick"
    )  # a tool that never ticks is bounded too
    assert len(saves) == 3


def test_entities_that_have_not_changed_are_not_written_again(farm, path):
    world = farm()
    esper.create_entity(Persistent(HOME), pig := Pig("Rosa"))
    world.save().result()
    before = path.read_bytes()
    world.save().result()
    assert path.read_bytes() == before
    pig.hunger = 1
    for place in (AWAY, HOME):
        go(world, farm.viewer, place)
    esper.component_for_entity(pigs()["Rosa"], Pig).hunger = 0.0  # as at the last save, but not as it left
    world.close()
    farm()
    assert esper.component_for_entity(pigs()["Rosa"], Pig).hunger == 0


def test_a_failed_read_is_reported_and_tried_again(farm, monkeypatch):
    with farm():
        esper.create_entity(Persistent(HOME), Pig("Rosa"))
    world = farm(settle=False, view_distance=0)
    with monkeypatch.context() as patch:

        def fail(*arguments):
            raise StorageError("the disk is unwell")

        patch.setattr(RawVoxels, "read_blobs", fail)
        with pytest.raises(ReadFailed, match="unwell"):
            world.settle(60)
    farm.errors.clear()
    world.retry((0, 0, 0))
    world.settle(60)
    assert list(pigs()) == ["Rosa"]


def test_a_backup_of_a_world_with_no_path_has_its_entities(farm, path):
    with farm(path=None) as world:
        esper.create_entity(Persistent(HOME), Pig("Near"))
        esper.create_entity(Persistent(AWAY), Pig("Far"))
        world.saves.backup(path).result()
    go(world := farm(), world.add_viewer(HOME, meshes=False), AWAY)
    assert sorted(pigs()) == ["Far", "Near"]


@dataclass
class Nest:
    chunk: tuple[int, int, int]


def test_each_chunk_is_first_generated_once_in_the_life_of_a_save(farm):
    heard = []

    def spawn(event):
        heard.append(event.coord)
        world[event.coord.x * 16, event.coord.y * 16, event.coord.z * 16] = "lamp"
        esper.create_entity(Persistent(event.coord.center(16)), Nest(event.coord))

    for places in ([HOME, AWAY, HOME], [(-130, -8, 8), AWAY]):
        with farm(Nest) as world:  # the chunks that are loaded by now count too
            world.entities.on_first_generated.connect(spawn)
            for place in places:
                go(world, farm.viewer, place)
                nests = [nest.chunk for _, nest in esper.get_component(Nest)]
                assert sorted(nests) == sorted(map(tuple, world.chunks.coords.tolist()))
            assert not world.undo()
    assert len(heard) == len(set(heard)) > 20


def test_a_game_with_no_saved_entity_imports_none_of_it(tmp_path):
    code = """
import sys, voxelecs
with voxelecs.VoxelWorld(voxelecs.Flat(), path="plain.db") as world:
    world[0, 0, 0] = "brick"
print([name for name in sys.modules if "entities" in name.partition("voxelecs")[2] or "msgspec" in name])
"""
    (tmp_path / "plain.py").write_text(code)
    assert python(tmp_path, "plain").stdout.strip() == "[]"
