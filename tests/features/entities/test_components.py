"""What a component may hold, how it may change between runs, and what happens to one that is wrong."""

import enum
import sys
from collections import Counter
from dataclasses import dataclass, field, make_dataclass
from typing import Any

import esper
import msgspec
import numpy as np
import pytest
from msgspec import msgpack
from numpy.typing import NDArray
from panda3d.core import NodePath, Quat, Vec3

from tests.support.herd import Pig, pigs
from voxelecs import Body, EntityError, Persistent, RawVoxels, StorageError

HOME = (8, 8, 8)


def only(kind):
    ((_, component),) = esper.get_component(kind)
    return component


def taken(errors):
    found, errors[:] = list(errors), []
    return found


class Mood(enum.Enum):
    CALM = "calm"


@dataclass(frozen=True, slots=True)
class Stack:
    item: str
    count: int


@dataclass
class Everything:
    mood: Mood
    stacks: list[Stack | None]
    visits: dict[tuple[int, int, int], set[str]]
    secret: bytes
    aim: Vec3
    turn: Quat
    weights: NDArray[np.float32]
    speed: float
    mother: int | None
    _hidden: int = 0


def test_values_return_with_their_types(farm):
    weights = np.arange(6, dtype=np.float32).reshape(2, 3).T
    values = Mood.CALM, [Stack("egg", 2), None], {(1, 2, -3): {"é"}}, b"\0", Vec3(1, 2, 3), Quat(0, 1, 0, 0)
    with farm(Everything, Pig):
        esper.create_entity(mother := Persistent(HOME), Pig("Rosa"))
        esper.create_entity(Persistent(HOME), Everything(*values, weights, np.float32("inf"), mother.id, 7))
    world, back = farm(Everything, Pig), only(Everything)
    assert (back.mood, back.stacks, back.visits, back.secret, back.aim, back.turn) == values
    assert (type(back.aim), type(back.turn), back.speed, back._hidden) == (Vec3, Quat, np.inf, 7)
    np.testing.assert_array_equal(back.weights, weights, strict=True)
    assert back.weights.flags.writeable
    assert world.entities.get(back.mother) == pigs()["Rosa"]


class Sword(msgspec.Struct, tag=True):
    damage: int


class Apple(msgspec.Struct, tag=True):
    pass


@dataclass
class Hero:
    most: np.float32
    items: list[Sword | Apple]
    kills: Counter[str]
    health: float = field(init=False)

    def __post_init__(self):
        self.health = float(self.most)


def test_tagged_structs_counters_and_fields_that_post_init_sets_return(farm):
    with farm(Hero):
        esper.create_entity(Persistent(), hero := Hero(np.float32(20), [Sword(3), Apple()], Counter(pig=2)))
        hero.health = 3
    farm(Hero)
    assert (only(Hero), type(only(Hero).most), only(Hero).kills["cow"]) == (hero, np.float32, 0)


@dataclass
class Item:
    name: str


@dataclass
class Tool(Item):
    pass


@dataclass
class Chest:
    gold: int
    owner: str
    shelves: dict[str, list[Item]]


def test_a_bad_value_that_was_never_saved_leaves_the_rest_of_its_component(farm):
    with farm(Chest):
        esper.create_entity(Persistent(), Chest(500, None, {"top": [Item("egg")]}))
        esper.create_entity(Persistent(), Chest(7, "Rosa", {"top": [Tool("axe")]}))
    owner, shelves = map(str, taken(farm.errors))
    assert "Chest.owner" in owner
    assert "Chest.shelves was not saved: a Tool would return as a plain Item" in shelves
    farm(Chest)
    assert [chest for _, chest in sorted(esper.get_component(Chest))] == [
        Chest(500, "", {"top": [Item("egg")]}),
        Chest(7, "Rosa", {}),
    ]


@pytest.mark.parametrize("always_loaded", [False, True])
def test_a_migration_that_ends_the_program_loses_nothing(farm, always_loaded):
    with farm(Pig, Stack):
        esper.create_entity(Persistent(HOME, always_loaded=always_loaded), Pig("Rosa"), Stack("bell", 1))

    def play(world):
        world.persist(Pig, version=1, migrate=lambda *_: sys.exit("too old"))
        world.settle(60)

    with farm(None, settle=False) as world, pytest.raises(SystemExit):
        play(world)
    farm(Pig, Stack)
    assert (only(Pig), only(Stack)) == (Pig("Rosa"), Stack("bell", 1))


def test_an_array_in_a_field_for_a_tuple_returns_as_one(farm):
    nest = make_dataclass("Nest", [("voxel", tuple[int, int, int] | None)])
    with farm(nest):
        esper.create_entity(Persistent(), nest(np.array([1, 2, 3])))
    farm(nest)
    assert only(nest) == nest((1, 2, 3))


def test_a_subclass_that_is_not_registered_gets_one_warning(farm, caplog):
    with farm(Item) as world:
        esper.create_entity(Tool("not persistent"))
        world.save()
        assert not caplog.records
        esper.create_entity(Persistent(), Tool("axe"))
        world.save()
    (record,) = caplog.records
    assert "Tool is not saved, though its base Item is" in record.message


def test_an_added_field_takes_its_default_and_a_removed_one_goes(farm):
    with farm():
        esper.create_entity(Persistent(HOME), Pig("Rosa", 3))
    newer = make_dataclass("Pig", [("name", str), ("tricks", list[str], field(default_factory=list))])
    farm(newer)
    assert only(newer) == newer("Rosa", [])


def test_a_migration_runs_once_and_an_older_game_keeps_what_it_cannot_read(farm):
    with farm():
        esper.create_entity(Persistent(HOME), Pig("Rosa", 0.25))
    hog, calls = make_dataclass("Hog", [("name", str), ("fed", float)]), []

    def migrate(fields, version):
        calls.append(version)
        return {"name": fields["name"], "fed": 1 - fields["hunger"]}

    for _ in range(2):
        with farm(None, settle=False) as world:
            world.persist(hog, "Pig", version=2, migrate=migrate)
            world.settle(60)
            assert (only(hog), calls) == (hog("Rosa", 0.75), [0])
        with farm():
            assert not pigs()
            (error,) = taken(farm.errors)
            assert "saved at version 2, and is registered at 0" in str(error)


@pytest.mark.parametrize(
    ("fields", "options", "cause"),
    [
        ([("name", str), ("age", int)], {}, "missing required field `age`"),
        ([("name", int)], {}, r"Expected `int`, got `str` - at `\$.name`"),
        ([("name", str)], {"version": 1, "migrate": lambda fields, _: fields["nope"]}, "nope"),
        ([("name", str)], {"version": 1, "migrate": lambda fields, _: None}, "must return a dict"),
    ],
)
def test_a_component_that_cannot_be_loaded_is_reported_and_kept(farm, fields, options, cause):
    with farm() as world:
        esper.create_entity(Body(world, HOME), marker := Persistent(), Pig("Rosa", 3))
    with farm(None, settle=False) as world:
        world.persist(make_dataclass("Pig", fields), **options)
        world.settle(60)
        (error,) = taken(farm.errors)
        with pytest.raises(EntityError, match=f"with id {marker.id}: Pig cannot be loaded.*{cause}"):
            raise error
        only(Body).position = (-8, 8, 8)
    farm()
    assert (only(Pig), only(Body).position) == (Pig("Rosa", 3), (-8, 8, 8))


def test_a_new_component_replaces_one_that_could_not_be_loaded(farm):
    with farm():
        esper.create_entity(marker := Persistent(HOME), Pig("Rosa"))
    with farm(other := make_dataclass("Pig", [("age", int)])) as world:
        assert taken(farm.errors)
        esper.add_component(entity := world.entities.get(marker.id), other(3))
        world.save()
        esper.remove_component(entity, other)
    farm()
    assert not pigs()


def test_a_component_that_is_not_registered_is_kept_and_comes_when_it_is(farm):
    with farm(Pig, Stack):
        esper.create_entity(Persistent(HOME), Pig("Rosa"), Stack("bell", 1))
    with farm() as world:
        assert not esper.get_component(Stack)
        esper.add_component(pigs()["Rosa"], Persistent((-8, 8, 8)))
        only(Pig).hunger = 4
        for place in ((500, 0, 0), HOME):
            farm.viewer.position = place
            world.settle(60)
    with farm() as world:
        world.persist(Stack)
        assert (only(Stack), only(Pig)) == (Stack("bell", 1), Pig("Rosa", 4))
        esper.remove_component(pigs()["Rosa"], Stack)
    farm(Pig, Stack)
    assert not esper.get_component(Stack)


@dataclass
class Bag:
    count: int
    thing: Any = None
    node: NodePath | None = None
    place: Vec3 | None = None


def circular():
    items = []
    items.append(items)
    return items


@pytest.mark.parametrize(
    ("name", "make"),
    [
        ("thing", lambda: print),
        ("thing", circular),
        ("thing", lambda: np.array([print])),
        ("thing", lambda: np.ma.masked_all(2)),
        ("thing", lambda: "\ud800"),
        ("thing", lambda: bytes(2**24)),
        ("node", lambda: NodePath("bag")),
        ("place", lambda: (1, 2)),
        ("count", lambda: 1.5),
        ("count", lambda: 2**64),
    ],
)
def test_a_bad_value_is_named_once_and_the_rest_is_saved(farm, name, make):
    with farm(Pig, Bag) as world:
        entity = esper.create_entity(marker := Persistent(HOME), Pig("Rosa"), bag := Bag(1, "old"))
        esper.create_entity(Persistent(HOME), Pig("Other"), Bag(9))
        world.save()
        expected = Bag(2, "new")
        setattr(expected, name, getattr(bag, name))  # it keeps the last value that was saved
        bag.count, bag.thing, marker.position, world[0, 0, 0] = 2, "new", (-8, 8, 8), "brick"
        setattr(bag, name, make())
        world.save().result()
    (error,) = taken(farm.errors)
    assert (error.entity, error.id, error.component, error.field) == (entity, marker.id, "Bag", name)
    assert str(error).startswith(f"entity {entity}, with id {marker.id}: Bag.{name} was not saved: ")
    world = farm(Pig, Bag)
    assert {name: esper.component_for_entity(each, Bag) for name, each in pigs().items()} == {
        "Rosa": expected,
        "Other": Bag(9),
    }
    assert world[0, 0, 0] == world.blocks["brick"]


@pytest.mark.parametrize(
    "blob",
    [b"\xc1", msgpack.encode({"entities": {5: [None, False, [1e300] * 40, {}]}})],
    ids=["blob", "body"],
)
def test_nonsense_in_the_save_is_reported_and_kept(farm, blob):
    with farm() as world:
        esper.create_entity(Persistent((-8, 8, 8)), Pig("Rosa"))
        world.resource(RawVoxels).update_blobs("entities", lambda read: {(0, 0, 0): blob})
    with farm() as world:
        (error,) = taken(farm.errors)
        assert isinstance(error, StorageError)
        only(Persistent).position = HOME
    world = farm()
    farm.errors.clear()
    assert list(pigs()) == ["Rosa"]
    assert blob[-300:] in world.resource(RawVoxels).read_blobs("entities", [(0, 0, 0)])[0, 0, 0]


@pytest.mark.parametrize(
    ("arguments", "options", "error", "message"),
    [
        ((dict,), {}, TypeError, "@dataclass"),
        ((Pig("Rosa"),), {}, TypeError, "@dataclass"),
        ((Stack, ""), {}, ValueError, "name"),
        ((Stack, "Pig"), {}, ValueError, "belongs to"),
        ((Pig, "Hog"), {}, ValueError, "registered already"),
        ((Stack,), {"version": -1}, ValueError, "version"),
        ((Stack,), {"version": 1, "migrate": 3}, TypeError, "migrate"),
        ((Stack,), {"migrate": print}, ValueError, "version must be above 0"),
        ((make_dataclass("Odd", [("x", "Missing")]),), {}, TypeError, "Odd.*Missing"),
        ((make_dataclass("Odd", [("x", Stack | Pig)]),), {}, TypeError, r"Odd\.x"),
    ],
)
def test_a_bad_registration_is_refused(farm, arguments, options, error, message):
    with pytest.raises(error, match=message):
        farm(settle=False).persist(*arguments, **options)


def test_a_marker_checks_what_it_is_given():
    for options in ({"position": (0, np.nan, 0)}, {"position": 3}, {"always_loaded": "yes"}, {"world": 3}):
        with pytest.raises((TypeError, ValueError), match=next(iter(options))):
            Persistent(**options)
    with pytest.raises(TypeError, match="subclassed"):
        type("Mine", (Persistent,), {})
    with pytest.raises(AttributeError, match="id"):
        Persistent().id = 3
