"""Rules for types with states."""

import pytest

import voxelecs
from tests.support.block_updates import rules_world, run
from voxelecs import Blocks

BRACKET = [((0, 0, 0), (0.75, 1, 0.75))]


def oven_world(extra=None, **options):
    blocks = Blocks.default()
    blocks.add("oven", shape=BRACKET, states={"lit": (False, True), **(extra or {})})
    return rules_world(blocks=blocks, **options)


def listen(register, block, **options):
    calls = []
    register(block, lambda x, y, z: calls.append((x, y, z)), **options)
    return calls


def test_a_name_means_all_states_a_property_some_and_an_id_one():
    world = oven_world()
    rules = world.rules
    placed, lit = listen(rules.on_placed, "oven"), listen(rules.on_neighbor_changed, "oven[lit=true]")
    unlit = listen(rules.on_random_tick, world.blocks["oven"], every=0.01)
    world[0:2, 0, 0], world[0:2, 1, 0] = ["oven", "oven[lit=true]"], "brick"
    run(world)
    assert (placed, lit, unlit) == ([(0, 0, 0), (1, 0, 0)], [(1, 0, 0)], [(0, 0, 0)])
    with pytest.raises(ValueError, match=r"oven\[lit=true\]' already has a neighbour rule"):
        rules.on_neighbor_changed("oven", print)


def test_rules_and_their_removal_reach_the_ids_that_a_type_gains_later():
    world = oven_world()
    world[0:2, 0, 0] = ["oven", "oven[lit=true]"]
    placed = listen(world.rules.on_placed, "oven")
    ticked = listen(world.rules.on_tick, "oven")
    world.rules.remove("oven[lit=true]")
    known = len(world.blocks)
    world.paste(world.copy((0, 0, 0), (2, 1, 1)), (4, 0, 0), mirror="z")
    assert world[4, 0, 0] >= known
    for x in (4, 5):
        world.rules.schedule((x, 0, 0))
    run(world, 2)
    assert placed == ticked == [(4, 0, 0)]


def test_a_furnace_burns_its_fuel_through_changes_of_state():
    world = oven_world()

    def burn(x, y, z):
        fuel = world.data[x, y, z]
        world.set_state((x, y, z), lit=fuel > 0)
        if fuel:
            world.data[x, y, z] = fuel - 1
            world.rules.schedule((x, y, z), 2)

    world.rules.on_tick("oven", burn)
    world.rules.on_placed("oven", lambda *voxel: world.rules.schedule(voxel))
    world[0, 0, 0], world.data[0, 0, 0] = "oven", 3
    lit = []
    for _ in range(10):
        run(world)
        lit.append(world.blocks.properties(world[0, 0, 0])["lit"])
    assert lit == [False] + [True] * 6 + [False] * 3
    assert (world.data[0, 0, 0], world.rules.asleep) == (0, True)


@pytest.mark.parametrize("compiled", [False, True])
@pytest.mark.parametrize("shared", [False, True])
def test_a_tick_survives_a_change_of_state_by_an_earlier_call_of_its_step(compiled, shared):
    world = oven_world()
    unlit, lit = world.blocks.variants("oven")

    def light_the_next(x, y, z):
        world[x, y, z + 1] = 1
        if world[x + 1, y, z] == unlit:
            world[x + 1, y, z] = lit

    @voxelecs.kernel
    def as_a_kernel(near, x, y, z, random):
        near[1, 1, 2] = 1
        if near[2, 1, 1] == unlit:
            near[2, 1, 1] = lit

    for block in ["oven"] if shared else [unlit, lit]:
        world.rules.on_tick(block, as_a_kernel if compiled else light_the_next)
    world[0:2, 0, 0] = "oven"
    for x in range(2):
        world.rules.schedule((x, 0, 0))
    run(world, 2)
    assert world[0:2, 0, 0:2].tolist() == [[unlit, 1], [lit, 1]]


def test_a_saved_tick_survives_a_change_of_state_and_a_new_property(tmp_path):
    with oven_world(path=tmp_path / "world.db") as world:
        listen(world.rules.on_tick, "oven[lit=true]")
        world[0:2, 0, 0] = "oven"
        for x in range(2):
            world.rules.schedule((x, 0, 0), 10)
        run(world, 4)
        world.save()
        world.set_state((0, 0, 0), lit=True)
    with oven_world({"dirty": (False, True)}, path=tmp_path / "world.db") as world:
        calls = listen(world.rules.on_tick, "oven[lit=true]")
        run(world, 5)
        assert calls == []
        run(world)
        assert calls == [(0, 0, 0)]


def relight(world, x, how):
    lit = world.blocks["oven[lit=true]"]
    if how == "single":
        world.set_state((x, 0, 0), lit=True)
        world[x + 2, 0, 0] = lit
    elif how == "box":
        world[x : x + 3, 0, 0] = [lit, 0, lit]
    else:
        world.set_many([(x, 0, 0), (x + 2, 0, 0)], lit)


@pytest.mark.parametrize("how", ["single", "box", "points"])
@pytest.mark.parametrize("where", ["near", "far", "saved"])
def test_a_change_of_state_tells_the_neighbours_and_places_nothing(tmp_path, how, where):
    def listening():
        world = oven_world(path=tmp_path / "world.db")
        return world, listen(world.rules.on_placed, "oven"), listen(world.rules.on_neighbor_changed, "brick")

    x = 500 if where == "far" else 0
    with oven_world(path=tmp_path / "world.db") as world:
        world[x, 0:2, 0] = ["oven", "brick"]
    world, placed, told = listening()
    assert world[x, 0, 0] == world.blocks["oven"]
    relight(world, x, how)
    if where == "saved":
        world.close()
        world, placed, told = listening()
    world.eye.position = (x, 0, 0)
    run(world, 3)
    assert (placed, told) == ([(x + 2, 0, 0)], [(x, 1, 0)])


def test_a_block_that_is_broken_and_placed_again_within_a_step_is_placed():
    world = oven_world()
    world[0, 0, 0] = "oven"
    placed = listen(world.rules.on_placed, "oven")
    world[0, 0, 0] = "air"
    world[0, 0, 0] = "oven[lit=true]"
    run(world)
    assert placed == [(0, 0, 0)]


def test_a_fence_that_reconnects_is_not_placed_and_its_neighbours_are_told():
    world = rules_world()
    world[0, 0, 0:2] = [world.blocks.ensure("fence"), world.blocks["fern"]]
    placed, told = listen(world.rules.on_placed, "fence"), []
    world.rules.on_neighbor_changed("fern", lambda *_: told.append(world.blocks.properties(world[0, 0, 0])))
    world[1, 0, 0] = "fence"
    run(world)
    assert (placed, [each["east"] for each in told]) == ([(1, 0, 0)], [True])
    world.rules.falling("sand")
    world[-1, 0, 1] = "sand"
    run(world, 3)
    assert (placed, told[-1]["west"]) == ([(1, 0, 0)], True)


def test_a_crop_ripens_by_a_kernel_and_is_placed_once():
    world = rules_world()
    seed = world.blocks.add("crop", shape="cross", states={"age": range(4)})

    @voxelecs.kernel
    def grow(near, x, y, z, random):
        near[0, 0, 0] = min(near[0, 0, 0] + 1, seed + 3)

    world.rules.on_random_tick("crop", grow, every=0.05, reach=0)
    placed = listen(world.rules.on_placed, "crop")
    world[0, 0, 0] = "crop"
    run(world, 6)
    assert (world.blocks.name(world[0, 0, 0]), placed) == ("crop[age=3]", [(0, 0, 0)])
