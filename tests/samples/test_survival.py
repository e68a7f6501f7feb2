"""The survival sample's rules, on flat grass and with no window. The cabin's door is at (0, 11, 0)."""

import math
import random

import esper
import pytest

from tests.support.bodies import wait
from voxelecs import Body, Flat, Persistent, ThreadPoolManager, VoxelWorld
from voxelecs.samples.survival import actions, animals, crafting, crops, drops, furnace, hunger, inventory
from voxelecs.samples.survival.components import Animal, Drop, Inventory, Stack
from voxelecs.samples.survival.game import Survival

FURNACE = (2, 16, 0)


@pytest.fixture
def start(tmp_path, monkeypatch):
    def start():
        options = {"chunk_size": 16, "pool": ThreadPoolManager(0), "path": tmp_path / "save.db"}
        game = Survival(VoxelWorld(Flat(block="grass"), budget_ms=None, **options))
        game.world.add_viewer((0, 0, 0), 24, meshes=False)
        game.world.settle()
        return game

    random.seed(1)
    monkeypatch.setattr(animals, "AREA_A_HERD", 600)
    return start


@pytest.fixture
def game(start):
    """With no animals to get in the way."""
    game = start()
    for entity, _ in esper.get_component(Animal):
        esper.delete_entity(entity, immediate=True)
    return game


def aim(game, point):
    x, y, z = game.body.position
    game.hands.direction = way = point[0] - x, point[1] - y, point[2] - z - 1.6
    game.hands.target = game.world.raycast((x, y, z + 1.6), way, 6, bodies=True, skip=game.player)


def hold(game, item):
    if not inventory.count(game.inventory, item):
        inventory.add(game.inventory, Stack(item, 1))
    game.inventory.chosen = [slot and slot.item for slot in game.inventory.slots].index(item)


def lying():
    return sorted(drop.stack for _, drop in esper.get_component(Drop))


def herd():
    found = esper.get_components(Persistent, Body, Animal)
    return {saved.id: (body.position, animal) for _, (saved, body, animal) in found}


def test_mining_takes_time_starts_anew_on_another_block_and_its_drop_is_picked_up(game):
    world = game.world
    world[0:2, 2, 0] = "stone"
    aim(game, (1.5, 2, 0.5))
    actions.attack(game)
    wait(1.5)
    aim(game, (0.5, 2, 0.5))
    wait(1.5)
    assert (game.hands.progress, lying()) == (pytest.approx(0.75), [])
    wait(0.6)
    assert (world[0, 2, 0], world.blocks.name(world[1, 2, 0]), lying()) == (0, "stone", [("cobblestone", 1)])
    game.body.position = (0.5, 1.2, 0)
    wait(1.5)
    assert (lying(), inventory.count(game.inventory, "cobblestone")) == ([], 1)
    hold(game, "pickaxe")
    aim(game, (1.5, 2, 0.5))
    wait(0.6)
    assert world[1, 2, 0] == 0


def test_a_drop_waits_for_room_and_gives_only_what_fits(game):
    game.inventory.slots = [Stack("dirt", 64)] * 26 + [Stack("coal", 60)]
    drops.spawn(game.world, game.body.position, (0, 0, 0), Stack("coal", 10))
    wait(1.5)
    assert (lying(), inventory.count(game.inventory, "coal")) == ([("coal", 6)], 64)
    game.inventory.slots[0] = None
    wait(0.5)
    assert (lying(), inventory.count(game.inventory, "coal")) == ([], 70)


def test_a_thrown_item_stays_where_it_lands_until_it_is_too_old(game):
    hold(game, "coal")
    actions.throw(game)
    wait(3)
    assert (lying(), inventory.count(game.inventory, "coal")) == ([("coal", 1)], 2)
    esper.get_component(Drop)[0][1].age = drops.LIFETIME
    wait(0.1)
    assert lying() == []


def test_placing_uses_up_a_block_but_not_inside_the_player_and_never_an_item(game):
    for item, y in (("planks", 2), ("planks", 0), ("coal", -1)):
        hold(game, item)
        aim(game, (0.5, y + 0.5, 0))
        actions.use(game)
    assert game.world[0, -1:3, 0].tolist() == [0, 0, 0, game.world.blocks["planks"]]
    assert (inventory.count(game.inventory, "planks"), inventory.count(game.inventory, "coal")) == (23, 3)


def test_a_door_needs_headroom_opens_as_one_and_drops_once(game):
    world = game.world
    hold(game, "door")
    for above in ("glass", "air"):
        world[0, 3, 1] = above
        aim(game, (0.5, 3.5, 0))
        actions.use(game)
        assert inventory.count(game.inventory, "door") == (above == "glass")
    aim(game, (0.5, 3.1, 1.5))
    actions.use(game)
    assert [world.blocks.properties(part)["open"] for part in world[0, 3, 0:2]] == [True, True]
    actions.attack(game)
    wait(1.3)
    assert (world[0, 3, 0:2].tolist(), lying()) == ([0, 0], [("door", 1)])


def test_wheat_is_sown_on_soil_ripens_in_the_light_and_gives_grain(start, monkeypatch):
    monkeypatch.setattr(crops, "SECONDS_A_STAGE", 0.1)
    game = start()
    world = game.world
    world[-1, -3, 0] = "air"
    world[-20:-15, 0:5, -9:-2] = "stone"
    world[-18, 2, -7:-4] = ["dirt", "air", "air"]
    hold(game, "seeds")
    for point in ((0.5, 1.5, 0), (-0.5, -2.5, 0)):  # the gravel path, and grass
        aim(game, point)
        actions.use(game)
    assert (inventory.count(game.inventory, "seeds"), crops.plant(world, (-18, 2, -7))) == (5, True)
    wait(3)
    assert [world.blocks.properties(world[at])["age"] for at in ((-1, -3, 0), (-18, 2, -6))] == [7, 0]
    world[-1, -3, -1] = "air"
    wait(0.3)
    assert (world[-1, -3, 0], lying()) == (0, [("grain", 1), ("seeds", 2)])


def load_furnace(game, *items):
    for item in items:
        hold(game, item)
        furnace.put(game.world, FURNACE, game.inventory, game.inventory.chosen)


def test_a_furnace_needs_fuel_smelts_at_its_pace_and_spills_when_broken(game):
    world = game.world
    load_furnace(game, "iron_ore", "torch")
    wait(1)
    assert furnace.contents(world, FURNACE) == furnace.Furnace(input=("iron_ore", 3))
    load_furnace(game, "coal", "planks")  # the planks find the slot taken
    wait(3.8)
    assert (furnace.contents(world, FURNACE).output, world.blocks.properties(world[FURNACE])["lit"]) == (
        None,
        True,
    )
    wait(0.5)
    furnace.take(world, FURNACE, game.inventory, "output")
    assert [inventory.count(game.inventory, item) for item in ("iron", "torch", "planks")] == [1, 8, 24]
    world[FURNACE] = "air"
    wait(0.2)
    assert lying() == [("coal", 2), ("iron_ore", 2)]


def test_crafting_needs_all_its_parts_and_room():
    bag = Inventory([Stack("iron", 2), Stack("planks", 2), Stack("iron", 2)])
    crafting.craft(bag, Stack("pickaxe", 1))
    assert bag.slots == [("pickaxe", 1), ("planks", 1), ("iron", 1)]
    crafting.craft(bag, Stack("pickaxe", 1))
    bag.slots[0] = Stack("log", 2)
    bag.slots[1] = Stack("planks", 62)
    crafting.craft(bag, Stack("planks", 4))
    assert bag.slots == [("log", 2), ("planks", 62), ("iron", 1)]


def test_moving_a_stack_joins_or_swaps():
    bag = Inventory([Stack("dirt", 40), Stack("dirt", 40), Stack("coal", 1)])
    for source, target in ((0, 1), (2, 0), (1, 1)):
        inventory.move(bag, source, target)
    assert bag.slots == [("coal", 1), ("dirt", 64), ("dirt", 16)]


def test_a_hungry_player_eats_and_a_full_one_does_not(game):
    game.hunger.food = 1e-4
    wait(0.2)
    assert hunger.walking_speed(game.hunger) == hunger.STARVING_SPEED
    hold(game, "bread")
    actions.use(game)
    assert (game.hunger.food, inventory.count(game.inventory, "bread")) == (0.25, 1)
    game.hunger.food = 1
    actions.use(game)
    assert inventory.count(game.inventory, "bread") == 1


def test_animals_wander_and_the_penned_ones_stay_in(start):
    start()
    before = herd()
    wait(20)
    after = herd()
    moved = [key for key in before.keys() & after.keys() if math.dist(before[key][0], after[key][0]) > 1]
    assert len(moved) > len(before) / 2 > 4
    penned = [after[key][0] for key, (place, _) in before.items() if place[:2] in ((7.5, 7.5), (9.5, 9.5))]
    assert [5.5 < x < 11.5 and 5.5 < y < 11.5 for x, y, _ in penned] == [True, True]


def test_a_pig_follows_grain_flees_a_blow_and_leaves_meat(game):
    game.body.position = (0.5, -10, 0)
    pig = animals.spawn(game.world, "pig", (6.5, -10, 0))
    body, animal = esper.try_components(pig, Body, Animal)
    animal.rest = 0
    hold(game, "grain")
    wait(6)
    assert 0.69 < math.dist(body.position, game.body.position) < 2
    aim(game, (*body.position[:2], 0.5))
    actions.attack(game)
    wait(2)
    assert (animal.health, math.dist(body.position, game.body.position) > 4) == (2, True)
    for _ in range(3):  # the last finds it gone
        actions.attack(game)
    assert (esper.entity_exists(pig), lying()) == (False, [("raw_meat", 2)])


def test_all_is_there_after_a_restart_and_no_animal_is_spawned_twice(start):
    game = start()
    game.body.position = (0.5, -3.5, 0)
    game.world[1, -3, 0] = "air"
    crops.plant(game.world, (1, -3, -1))
    game.world.set_state((1, -3, 0), age=3)
    game.world.set_state((0, 11, 0), open=True)
    load_furnace(game, "iron_ore", "coal")
    drops.spill(game.world, (0, 5, 0), Stack("wool", 5))
    wait(5)

    def state(game):
        world = game.world
        player = game.body.position, game.inventory, game.hunger
        voxels = [world.blocks.name(block) for block in world[-12:13, -6:20, -1:2].flat]
        return player, herd(), lying(), furnace.contents(world, FURNACE), voxels

    before = state(game)
    assert (len(before[1]) > 8, before[2], before[3].output) == (True, [("wool", 5)], ("iron", 1))
    game.world.close()
    assert not esper.get_component(Body)
    game = start()
    assert not game.is_new
    for now, then in zip(state(game), before, strict=True):
        assert now == then
    wait(8)
    assert furnace.contents(game.world, FURNACE).output == ("iron", 3)
