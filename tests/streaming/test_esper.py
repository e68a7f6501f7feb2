"""The voxel systems as processors in a game's own esper contexts."""

import esper
import pytest

import voxelecs
from tests.support import world_model as m
from tests.support.world_model import processor
from voxelecs import ChunkCoord, ChunkOwner, ChunkVoxels, Flat, Phase, Stage

A = (0, 0, 0)
SIX = "DirtySystem", "ScheduleSystem", "GenerateSystem", "MeshSystem", "SwapSystem", "UploadSystem"


def count_ticks(world):
    """A list that grows by one each time that the voxel systems run."""
    ticks = []

    def again():
        ticks.append(world.stats)
        world.call_soon(again)

    world.call_soon(again)
    return ticks


def registered():
    return [esper.get_processor(getattr(voxelecs, name)) for name in SIX]


def test_the_first_world_registers_the_systems_and_the_last_removes_them(manual_world):
    first = manual_world()
    systems = registered()
    second = manual_world()
    assert registered() == systems
    priorities = [system.priority for system in systems]
    assert priorities == sorted(priorities, reverse=True) == [Stage[name[:-6].upper()] for name in SIX]
    first.close()
    assert registered() == systems
    second.close()
    assert registered() == [None] * 6
    voxelecs.tick()


@pytest.mark.parametrize(
    ("args", "kwargs"), [((), {}), ((0.016,), {}), (("game", None), {"dt": "x", "a": 1})]
)
def test_esper_process_ticks_with_any_arguments(manual_world, pool, args, kwargs):
    world = manual_world(Flat(4))
    world.add_viewer((8, 8, 8), 0)
    for _ in range(10):
        esper.process(*args, **kwargs)
        pool.run_all()
    assert world.settled
    assert world.debug_info()["triangles"] == 2


@pytest.mark.parametrize("worlds", [1, 2])
@pytest.mark.parametrize("sort", [None, 0, 55], ids=["never", "before ours", "after ours"])
def test_the_systems_run_once_a_frame(manual_world, base, sort, worlds):
    for _ in range(worlds):
        world = manual_world()
        world.attach(base, viewer=False, sky=False)
    ticks, games = count_ticks(world), []
    esper.add_processor(processor(lambda: games.append(1)))
    if sort is not None:
        base.task_mgr.add(lambda task: esper.process() or task.cont, "game", sort=sort)

    def frames():
        base.task_mgr.step()  # when the game ticks after us, the frame of a change has one more or one less
        ticks.clear()
        games.clear()
        for frame in range(1, 6):
            base.task_mgr.step()
            assert len(ticks) == frame

    frames()
    assert len(games) == (0 if sort is None else 5)
    base.task_mgr.remove("game")
    frames()
    assert not games, "a paused game's processors stay paused"


def test_a_games_system_runs_at_its_stage_with_this_ticks_dt(shown_world):
    world, _, _ = shown_world(Flat(4))
    seen = []
    for stage in (0, Stage.MESH - 1, Stage.MESH + 1, Stage.DIRTY + 1):
        voxelecs.add_system(processor(lambda dt: seen.append((dt, m.phase(world, A)))), stage)
    world[8, 8, 4] = "stone"
    voxelecs.tick(0.25)
    assert seen == [(0.25, phase) for phase in (Phase.CLEAN, Phase.DIRTY, Phase.MESHING, Phase.MESHING)]
    esper.process(0.5)
    assert [dt for dt, _ in seen[4:]] == [0.5] * 4


def test_a_games_system_is_timed_added_once_and_can_be_removed(manual_world):
    world, calls = manual_world(), []

    class Counter(esper.Processor):
        def process(self):
            calls.append(1)

    voxelecs.add_system(Counter())
    with pytest.raises(ValueError, match="already"):
        voxelecs.add_system(Counter())
    voxelecs.tick()
    assert "Counter" in world.stats.system_ms
    voxelecs.remove_system(Counter)
    voxelecs.tick()
    esper.process()
    assert calls == [1]


def test_a_game_queries_chunks_and_adds_components_to_them(shown_world):
    world, _, viewer = shown_world(Flat(4))
    other, _, _ = shown_world(Flat(4, "dirt"))
    palettes = {
        owner.world: voxels.palette
        for _, (coord, voxels, owner) in esper.get_components(ChunkCoord, ChunkVoxels, ChunkOwner)
        if coord == A
    }
    assert palettes == {world: (0, m.STONE), other: (0, m.DIRT)}

    marks = []
    esper.add_component(world.chunk_at(A), "mine")
    world.on_unloaded.connect(lambda event: marks.append(esper.try_component(event.entity, str)))
    viewer.remove()
    world.settle(30)
    assert marks.count("mine") == 1
    assert not esper.get_component(str)
    assert m.chunk_entities(other)


def test_worlds_in_different_contexts_tick_apart(manual_world, esper_context):
    first = manual_world()
    first.add_viewer((8, 8, 8), 0)
    esper.switch_world("second")
    second = manual_world()
    second.add_viewer((8, 8, 8), 0)
    m.run_until(second, lambda: second.settled)
    assert not first.settled
    first.settle(30)
    assert esper.current_world == "second"
    assert not m.chunk_entities(first)
    first.close()
    assert esper.current_world == "second"
    assert None not in registered()
    esper.switch_world(esper_context)
    assert not list(esper.get_entities())
    assert registered() == [None] * 6


@pytest.mark.parametrize("signal", ["on_generated", "on_shown", "on_unloaded", "on_edit", "call_soon"])
@pytest.mark.parametrize("tick", [voxelecs.tick, esper.process])
def test_a_handler_can_close_its_world(shown_world, pool, signal, tick):
    world, _, viewer = shown_world(Flat(4))
    other, _, _ = shown_world(Flat(4))
    calls, arrived = [], len(world.chunks)

    def close(*event):
        calls.append(world.close())

    world.call_soon(close) if signal == "call_soon" else getattr(world, signal).connect(close)
    world[0, 0, 9] = other[0, 0, 9] = "dirt"
    viewer.position = (1000, 8, 8)
    for _ in range(10):
        tick()
        pool.run_all()
    assert (world.closed, other.settled) == (True, True)
    assert len(calls) == (arrived if signal == "on_unloaded" else 1)
    assert not m.chunk_entities(world)


def test_what_a_handler_raises_after_closing_its_world_is_logged(manual_world, caplog):
    world = manual_world()
    world.call_soon(lambda: world.close() or 1 / 0)
    voxelecs.tick()
    assert "ZeroDivisionError" in caplog.text


@pytest.mark.parametrize("priority", [Stage.DIRTY + 1, Stage.MESH + 1, 0])
def test_a_processor_can_change_level_without_upsetting_the_games_others(shown_world, manual_world, priority):
    worlds, calls = [shown_world(Flat(4))[0]], []

    def change_level():
        worlds[-1].close()
        worlds.append(manual_world())

    esper.add_processor(processor(change_level), priority)
    for place in (Stage.DIRTY + 2, priority, -1):
        esper.add_processor(processor(lambda place=place: calls.append(place)), place)
    esper.process()
    assert calls == [Stage.DIRTY + 2, priority, -1]
    worlds[-1].add_viewer((8, 8, 8), 0)
    worlds[-1].settle(30)
    assert len(list(esper.get_entities())) == len(m.chunk_entities(worlds[-1])) == 1


@pytest.mark.parametrize("immediate", [False, True])
@pytest.mark.parametrize("then", ["idle", "unload", "close"])
def test_a_deleted_chunk_entity_is_survived(shown_world, immediate, then):
    world, scene, viewer = shown_world(Flat(4))
    count, arrivals = len(m.chunk_entities(world)), m.record(world.on_generated)
    esper.delete_entity(world.chunk_at(A), immediate)
    if then == "idle":
        m.run_until(world, lambda: arrivals)
        assert [(event.coord, event.entity) for event in arrivals] == [(A, world.chunk_at(A))]
        assert scene.node(A) is not None
    elif then == "unload":
        viewer.remove()
        world.settle(30)
    else:
        world.close()
    esper.process()
    assert len(list(esper.get_entities())) == (count if then == "idle" else 0)


def test_after_clear_database_the_chunks_return_and_the_games_new_entities_are_safe(shown_world):
    world, scene, viewer = shown_world(Flat(4))
    count = len(m.chunk_entities(world))
    for leave in (False, True):
        esper.clear_database()
        games = [esper.create_entity("mine") for _ in range(200)]
        if leave:
            viewer.remove()
        for _ in range(3):
            voxelecs.tick(0)
        assert len(m.chunk_entities(world)) == (0 if leave else count)
        assert all(esper.components_for_entity(entity) == ("mine",) for entity in games)
    m.assert_empty(world, scene)


def test_a_handler_that_switches_context_leaves_the_chunks_in_their_own(manual_world, esper_context):
    world, found = manual_world(), []
    world.on_generated.connect(lambda event: esper.switch_world("menu"))
    world.on_generated.connect(lambda event: found.append(m.component(world, event.coord, ChunkCoord)))
    world.add_viewer((0, 0, 100), 0)
    world.settle(30)
    assert esper.current_world == "menu"
    assert not list(esper.get_entities())
    esper.switch_world(esper_context)
    assert len(m.chunk_entities(world)) == len(found) > 1


@pytest.mark.parametrize("then", ["settle", "close"])
def test_a_deleted_context_is_survived(shown_world, esper_context, then):
    world, _, _ = shown_world(Flat(4))
    count = len(m.chunk_entities(world))
    esper.switch_world("next level")
    esper.delete_world(esper_context)
    getattr(world, then)()
    assert esper.current_world == "next level"
    assert (esper_context in esper.list_worlds()) == (then == "settle")
    esper.switch_world(esper_context)
    assert len(m.chunk_entities(world)) == (count if then == "settle" else 0)
