"""A game's `VoxelSystem`s, and subclassing, replacing and removing the built-in ones."""

import math

import esper
import pytest
from panda3d.bullet import BulletWorld

import voxelecs
from tests.support import world_model as m
from voxelecs import ChunkJobs, ChunkState, FarTile, Flat, Phase, Stage, UsageError, VoxelSystem

SIX = ["DirtySystem", "ScheduleSystem", "GenerateSystem", "MeshSystem", "SwapSystem", "UploadSystem"]
BUILT_IN = [
    *SIX,
    "CullingSystem",
    "ChunkJobSystem",
    "RuleSystem",
    "BodySystem",
    "ColliderSystem",
    "SaveSystem",
]

both_ways = pytest.mark.parametrize("tick", [voxelecs.tick, esper.process], ids=["tick", "process"])


def nothing(world, budget):
    pass


def logging_system(log, entry, base=VoxelSystem, **attributes):
    return m.system(lambda world, budget: log.append(entry), base, **attributes)


def run(world, tick, count=12):
    for _ in range(count):
        world.pool.run_all()
        tick(0.05)


def order(world):
    """The names of the systems that ran in the last tick, in their order."""
    return list(world.stats.system_ms)


@pytest.fixture
def world_using(manual_world, tmp_path):
    """Makes a world that gives work to a built-in system."""

    def make(name):
        options = {"pool": m.steady_pool(0.0001), "light": False, "bounds": ((0, 0, -48), (208, 16, 16))}
        world = manual_world(Flat(4), path=tmp_path / "w.db" if name == "SaveSystem" else None, **options)
        world.saves.interval = 0 if name == "SaveSystem" else None
        world.add_viewer((8, 8, 8), 200 if name == "CullingSystem" else 0)
        world[180:188, 4:12, -28:-20] = "air"
        if name == "ChunkJobSystem":
            ChunkJobs(world, len, id)
        elif name == "RuleSystem":
            world.rules.falling("sand")
        elif name == "BodySystem":
            assert not len(world.bodies)
        elif name == "ColliderSystem":
            world.attach_bullet(BulletWorld())
        return world

    return make


# A game's own systems


@both_ways
@pytest.mark.parametrize("add", [voxelecs.add_system, esper.add_processor])
def test_a_system_runs_once_a_tick_for_each_world_that_has_work(manual_world, tick, add):
    worlds, calls = [manual_world() for _ in range(3)], []
    mine = m.system(
        lambda world, budget: calls.append((worlds.index(world), budget.dt, budget.blocking)),
        has_work=lambda self, world: world is not worlds[1],
    )
    add(mine, Stage.MESH + 1)
    esper.process(0.5)  # it is how a processor that was given only to esper is found
    tick(0.25)
    worlds[2].close()
    tick(0.125)
    assert sorted(calls) == [
        (w, dt, False) for w, dt in [(0, 0.125), (0, 0.25), (0, 0.5), (2, 0.25), (2, 0.5)]
    ]
    assert order(worlds[0])[2:5] == ["GenerateSystem", "Mine", "MeshSystem"]


@pytest.mark.parametrize("priority", [Stage.DIRTY + 1, Stage.MESH + 1, 0])
def test_a_system_added_through_esper_does_not_cost_a_tick_its_figures(manual_world, priority):
    world = manual_world()
    world.add_viewer((8, 8, 200), 0)
    esper.add_processor(m.system(nothing), priority)
    esper.process(0)
    assert world.stats.chunks_generated == len(world.chunks) > 0


def test_settle_runs_a_system_with_no_limit_and_no_time_passing(manual_world):
    world, seen = manual_world(budget_ms=0), set()
    voxelecs.add_system(m.system(lambda _, b: seen.add((b.blocking, b.dt, b.spent, b.left))))
    world.settle(30)
    assert seen == {(True, 0, False, math.inf)}
    voxelecs.tick(0.5)
    assert [each[:3] for each in seen if each[3] <= 0] == [(False, 0.5, True)]


def test_attach_runs_a_system_once_a_frame(manual_world, base):
    world, calls = manual_world(), []
    voxelecs.add_system(logging_system(calls, 1))
    world.attach(base, viewer=False, sky=False)
    for _ in range(3):
        base.task_mgr.step()
    assert calls == [1] * 3


@both_ways
def test_systems_run_by_priority_or_else_by_their_stage_and_outlast_worlds(manual_world, tick):
    log = []
    voxelecs.add_system(logging_system(log, "last"))
    voxelecs.add_system(logging_system(log, "staged", stage=Stage.MESH + 1))
    voxelecs.add_system(logging_system(log, "first", stage=1), Stage.DIRTY + 1)
    manual_world().close()
    tick(0)
    manual_world()
    tick(0)
    assert log == ["first", "staged", "last"]


@both_ways
def test_a_system_that_raises_or_ticks_does_not_wedge_the_world(manual_world, tick):
    world, mishaps = manual_world(Flat(4)), [lambda: 1 / 0, tick, lambda: world.settle(1)]
    world.add_viewer((8, 8, 8), 0)
    voxelecs.add_system(m.system(lambda world, budget: mishaps and mishaps.pop()()), Stage.MESH + 1)
    for error in (UsageError, UsageError, ZeroDivisionError):
        with pytest.raises(error):
            tick(0)
    run(world, tick)
    assert (world.settled, world.debug_info()["triangles"]) == (True, 2)


@both_ways
def test_a_system_can_close_any_world(manual_world, tick):
    worlds, served = [manual_world() for _ in range(3)], []

    def close_two(world, budget):
        served.append(world.closed)
        worlds[0].close()
        worlds[1].close()

    voxelecs.add_system(m.system(close_two), Stage.SCHEDULE + 1)
    worlds[2].add_viewer((8, 8, 8), 0)
    run(worlds[2], tick)
    assert (any(served), worlds[2].settled) == (False, True)


def test_a_bad_system_is_refused(manual_world):
    manual_world()
    for error, text, call in [
        (TypeError, "must override run", lambda: voxelecs.add_system(VoxelSystem())),
        (TypeError, "instance", lambda: voxelecs.add_system(voxelecs.MeshSystem)),
        (ValueError, "already", lambda: voxelecs.add_system(voxelecs.MeshSystem())),
        (TypeError, "old", lambda: voxelecs.replace_system("MeshSystem", m.system(nothing))),
        (TypeError, "new", lambda: voxelecs.replace_system(voxelecs.MeshSystem, nothing)),
        (ValueError, "already", lambda: voxelecs.replace_system(voxelecs.MeshSystem, voxelecs.SwapSystem())),
        (ValueError, "no Mine", lambda: voxelecs.replace_system(m.system(nothing), m.system(nothing))),
        (TypeError, "processor", lambda: voxelecs.remove_system(None)),
    ]:
        with pytest.raises(error, match=text):
            call()
    assert all(esper.get_processor(getattr(voxelecs, name)) for name in SIX)


# The built-in systems


@both_ways
@pytest.mark.parametrize("early", [True, False], ids=["before the world", "after it"])
@pytest.mark.parametrize("name", BUILT_IN)
def test_a_subclass_takes_a_built_in_systems_place(world_using, tick, early, name):
    kind, calls = getattr(voxelecs, name), []
    mine = logging_system(calls, 1, kind)
    if early:
        voxelecs.replace_system(kind, mine)
    world = world_using(name)
    if not early:
        voxelecs.replace_system(kind, mine)
    for _ in range(2):  # the second world must not bring the built-in one back
        calls.clear()
        run(world, tick)
        assert calls
        assert (esper.get_processor(kind), mine.priority) == (None, kind.stage)
        names = [name if each == "Mine" else each for each in order(world)]
        assert names == [each for each in BUILT_IN if each in (*SIX, name, "SaveSystem")]
        world.settle(30)
        assert world.debug_info()["triangles"]
        world.close()
        world = world_using(name)


@pytest.mark.parametrize("how", ["before the world", "after it", "through esper"])
@pytest.mark.parametrize("name", BUILT_IN)
def test_a_removed_system_stays_out_until_it_is_added_again(world_using, monkeypatch, how, name):
    kind, calls = getattr(voxelecs, name), []
    if how != "before the world":
        world = world_using(name)
        world.settle(30)
    esper.remove_processor(kind) if how == "through esper" else voxelecs.remove_system(kind)
    monkeypatch.setattr(kind, "run", lambda *args, run=kind.run: calls.append(run(*args)))
    if how != "before the world":
        voxelecs.tick(0)
        world.close()
    world = world_using(name)
    for tick in (voxelecs.tick, esper.process):
        run(world, tick, 6)
        assert (calls, esper.get_processor(kind)) == ([], None)
    voxelecs.add_system(kind())
    world = world_using(name) if name == "CullingSystem" else world  # the first has culled nothing
    world.call_soon(int)
    world.settle(30)
    assert calls
    assert world.debug_info()["triangles"]


@both_ways
@pytest.mark.parametrize("priority", [Stage.DIRTY + 1, Stage.MESH + 1, Stage.SAVE + 1, 0])
@pytest.mark.parametrize("name", ["DirtySystem", "MeshSystem", "SaveSystem"])
@pytest.mark.parametrize("action", ["replace", "remove"])
def test_a_change_in_mid_tick_runs_no_system_twice_and_skips_no_other(
    manual_world, tick, priority, name, action
):
    world, log, kind = manual_world(), [], getattr(voxelecs, name)
    always = {"has_work": lambda self, world: True}
    for each in (*SIX, "SaveSystem"):
        voxelecs.replace_system(getattr(voxelecs, each), logging_system(log, each, **always))
    new = logging_system(log, "new")
    changes = [
        lambda: voxelecs.replace_system(kind, new) if action == "replace" else voxelecs.remove_system(kind)
    ]
    voxelecs.add_system(m.system(lambda world, budget: changes and changes.pop()()), priority)
    stats = world.stats
    tick(0)
    assert log == [each for each in (*SIX, "SaveSystem") if each != name or kind.stage > priority]
    assert world.stats is not stats
    log.clear()
    tick(0)
    after = ["new" if each == name else each for each in (*SIX, "SaveSystem")]
    assert log == [each for each in after if each != "new" or action == "replace"]


@both_ways
def test_a_replacement_keeps_its_place_among_systems_of_equal_priority(manual_world, tick):
    manual_world()
    log = []
    old = logging_system(log, "old")
    voxelecs.add_system(old)
    voxelecs.add_system(logging_system(log, "second"))
    voxelecs.replace_system(old, logging_system(log, "first"))
    tick(0)
    assert log == ["first", "second"]


def test_a_removal_through_esper_outlasts_a_world_that_closes_before_the_next_tick(manual_world):
    with manual_world():
        esper.remove_processor(voxelecs.MeshSystem)
    manual_world()
    assert esper.get_processor(voxelecs.MeshSystem) is None


def test_the_built_in_class_still_names_its_replacement(manual_world):
    manual_world()
    log = []
    for entry in ("first", "second"):
        voxelecs.replace_system(voxelecs.SwapSystem, logging_system(log, entry))
        voxelecs.tick(0)
    voxelecs.remove_system(voxelecs.SwapSystem)
    manual_world()
    voxelecs.tick(0)
    assert (log, esper.get_processor(voxelecs.SwapSystem)) == (["first", "second"], None)


def test_a_removal_holds_only_in_its_own_esper_context(manual_world, shown_world):
    voxelecs.remove_system(voxelecs.MeshSystem)
    esper.switch_world("other")
    assert shown_world(Flat(4))[1].shown


@pytest.mark.parametrize(
    ("name", "stuck"),
    [
        ("DirtySystem", Phase.CLEAN),
        ("GenerateSystem", Phase.WAITING),
        ("MeshSystem", Phase.DIRTY),
        ("SwapSystem", Phase.READY_TO_SWAP),
        ("UploadSystem", Phase.CLEAN),
    ],
)
def test_an_edit_of_a_far_tile_stops_at_the_system_that_was_removed(shown_world, name, stuck):
    options = {"bounds": ((0, 0, 0), (160, 16, 16)), "far_distance": 150, "light": False}
    world, scene, _ = shown_world(Flat(4), (8, 8, 8), 16, **options)
    nodes, kind = set(scene.built), getattr(voxelecs, name)
    voxelecs.remove_system(kind)
    world[100:108, 0:16, 4:12] = "brick"
    run(world, voxelecs.tick)
    phases = {state.phase for _, (_, state) in esper.get_components(FarTile, ChunkState)}
    assert (phases, scene.built, world.settled) == ({Phase.CLEAN, stuck}, nodes, False)
    voxelecs.add_system(kind())
    world.settle(30)
    assert any(world.blocks["brick"] in node.mesh.vertices["block"] for node in scene.built)


def test_no_far_tile_is_made_without_the_schedule_system(shown_world):
    world, _, _ = shown_world(Flat(4), light=False)
    voxelecs.remove_system(voxelecs.ScheduleSystem)
    world.far_distance = 40
    run(world, voxelecs.tick)
    assert not esper.get_component(FarTile)
    voxelecs.add_system(voxelecs.ScheduleSystem())
    voxelecs.tick(0)
    assert esper.get_component(FarTile)
