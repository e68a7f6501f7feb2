"""Types with states: names, lookups, errors, and `redefine`."""

import itertools

import numpy as np
import pytest

from voxelecs import Blocks, Model, Shape
from voxelecs.blocks import stock
from voxelecs.blocks.extra_stock import EXTRA


@pytest.fixture
def blocks():
    blocks = Blocks.default()
    blocks.add(
        "oven",
        states={"lit": (False, True), "fuel": range(3)},
        variant=lambda lit: {"light": 13 * lit},
        color="red",
    )
    return blocks


def test_each_combination_is_an_id_named_with_its_keys_in_order(blocks):
    lit = blocks.state("oven", lit=True, fuel=np.int64(2))
    assert blocks.name(lit) == "oven[fuel=2,lit=true]"
    assert (blocks.type_of(lit), blocks.properties(lit)) == ("oven", {"fuel": 2, "lit": True})
    assert blocks.name(blocks["oven"]) == "oven[fuel=0,lit=false]"
    assert blocks["oven[lit=true, fuel=2]"] == blocks.state("oven[fuel=2]", lit=True) == lit
    assert blocks.variants(lit) == list(range(len(blocks) - 6, len(blocks)))
    assert [blocks[name] for name in blocks] == list(range(len(blocks)))
    assert [blocks.tables.light[one, 0] for one in blocks.variants("oven")] == [0, 13] * 3
    assert "oven[lit=true]" in blocks
    assert "oven[lit=maybe]" not in blocks


def test_a_name_matches_its_states_and_an_id_only_itself(blocks):
    assert blocks.matching("oven") == blocks.variants("oven")
    assert blocks.matching("oven[lit=true]") == blocks.variants("oven")[1::2]
    assert blocks.matching(blocks["oven"]) == [blocks["oven"]]
    assert blocks.matching("stairs") == [blocks["stairs"]]


def test_released_turns_and_levels_are_blocks_of_their_own_that_only_variants_groups(blocks):
    assert list(map(blocks.name, blocks.variants("stairs@90"))) == [
        "stairs",
        "stairs@90",
        "stairs@180",
        "stairs@270",
    ]
    assert list(map(blocks.name, blocks.variants("water_3"))) == [
        "water",
        *(f"water_{n}" for n in range(1, 8)),
    ]
    assert [blocks.type_of(name) for name in ("stairs@90", "water_7")] == ["stairs@90", "water_7"]
    assert (blocks.properties("stairs@90"), blocks.variants("air")) == ({}, [0])


def test_a_plain_block_may_have_brackets_in_its_name():
    blocks = Blocks()
    ids = [blocks.add(name, shape="stairs") for name in ("door", "door[open=true]", "sign[old]")]
    assert [blocks.type_of(one) for one in ids] == ["door", "door[open=true]", "sign[old]"]
    assert blocks.name(blocks.turned("door[open=true]")) == "door[open=true]@90"
    assert blocks.ensure("door") == ids[0]
    assert "door[open=false]" not in blocks
    model, other = Model.from_array([[ids[:2]]], blocks), Blocks.default()
    first, second = map(other.name, model.to_array(other, mapping={"door": "stone"}).ravel())
    assert (first, second[0], "door" in other) == ("stone", "#", False)


@pytest.mark.parametrize(
    ("arguments", "error", "words"),
    [
        (
            {"states": {"a": range(300), "b": range(300)}, "variant": lambda: 1 / 0},
            ValueError,
            "too many states: 90,000",
        ),
        ({"states": {"a": itertools.count()}}, ValueError, "too many states"),
        ({"states": {"a": range(65500)}}, ValueError, "65,500 ids are needed"),
        ({"states": ["lit"]}, TypeError, "states must map"),
        ({"states": {"a b": (1, 2)}}, ValueError, "identifier"),
        ({"states": {"a": "yes"}}, TypeError, "list of its values"),
        ({"states": {"a": ()}}, ValueError, "one or more"),
        ({"states": {"a": (1, True)}}, ValueError, "all differ"),
        ({"states": {"a": (1, "1")}}, ValueError, "all differ"),
        ({"states": {"a": ("x,y",)}}, ValueError, "one word"),
        ({"states": {"a": (0.5,)}}, ValueError, "a bool, an int"),
        ({"states": {"facing": (1,)}, "orientation": "facing4"}, ValueError, "cannot have 'facing'"),
        ({"states": {"a": (0, 1)}, "variant": lambda b: {}}, TypeError, "variant takes 'b'"),
        ({"states": {"a": (0, 1)}, "variant": lambda a: a + 1}, TypeError, "dict of arguments"),
        ({"states": {"a": (0, 1)}, "variant": lambda a: {"ligth": 1}}, TypeError, "try light"),
        ({"states": {"a": (0, 1)}, "variant": lambda a: {"light": 99 * a}}, ValueError, "light must"),
        ({"states": {"a": (0, 1)}, "turns": True}, ValueError, "orientation='facing4'"),
        ({"variant": dict}, ValueError, "variant needs states"),
        ({"orientation": "round"}, ValueError, "facing4, facing6"),
        ({"orientation": "axis", "halves": True}, ValueError, "halves needs"),
        ({"hinged": True}, ValueError, "hinged needs"),
        ({"mounted": True}, ValueError, "mounted needs"),
        ({"corners": True}, ValueError, "corners needs"),
        ({"corners": True, "orientation": "facing4"}, ValueError, "made of boxes"),
        ({"arm": "slab"}, ValueError, "arm is for"),
        ({"connects": "a", "arm": "slab"}, ValueError, "needs a shape too"),
        ({"connects": 3}, TypeError, "connects must"),
        ({"extends": "down"}, ValueError, "up, back, right"),
        ({"extends": "up", "waterlogs": True, "shape": "slab"}, ValueError, "cannot have waterlogs"),
        ({"waterlogs": True}, ValueError, "no shape"),
        ({"waterlogs": "stone", "shape": "slab"}, ValueError, "needs a liquid"),
        ({"collision": 1.6}, ValueError, "collision"),
        ({"collision": [((0, 0, 0), (1.5, 1, 1))]}, ValueError, "within 1 in x"),
        ({"collision": "tall"}, ValueError, "a height, or"),
        ({"absorb": 2}, ValueError, "absorb is for"),
        ({"friction": 0}, ValueError, "friction"),
        ({"facts": 3}, TypeError, "facts must"),
    ],
)
def test_a_bad_type_is_refused_with_its_cause_and_adds_nothing(blocks, arguments, error, words):
    before = len(blocks), blocks.revision, len(blocks.textures.images)
    with pytest.raises(error, match=words):
        blocks.add("new", texture=np.eye(3), **arguments)
    assert (len(blocks), blocks.revision, len(blocks.textures.images)) == before
    assert "new" not in blocks


def test_mistakes_in_a_lookup_say_what_there_is(blocks):
    with pytest.raises(ValueError, match="no property 'hot'; it has fuel, lit"):
        blocks.state("oven", hot=True)
    with pytest.raises(ValueError, match="one of False, True, not 1"):
        blocks.state("oven", lit=1)
    with pytest.raises(ValueError, match="'stone' has no property 'lit'; it has none"):
        blocks.state("stone", lit=True)
    with pytest.raises(ValueError, match=r"blocks.ensure\('fence'\)"):
        blocks["fence"]
    with pytest.raises(ValueError, match="is a placeholder"):
        blocks.state(blocks.placeholder("gone[lit=false]"), lit=True)
    with pytest.raises(ValueError, match="already a block named 'oven'"):
        blocks.add("oven")
    with pytest.raises(ValueError, match="taken for a state of 'oven'"):
        blocks.add("oven[hot=true]")


def test_the_new_stock_comes_only_through_ensure():
    assert set(EXTRA) == set(stock.EXTRA_NAMES)
    assert len(Blocks.default()) == 55
    assert not set(Blocks.default()) & set(EXTRA)
    blocks = Blocks()
    blocks.add("water", color="blue")  # not a liquid
    assert "water" not in blocks.properties(blocks.ensure("fence"))
    bare = Blocks()
    assert bare.name(bare.ensure("chest[water=8]")) == "chest[facing=south,water=8]"
    assert bare.definition("chest[water=8]").liquid == bare["water"] == bare.waterlogs("chest")


def test_facts_belong_to_the_type_and_to_one_registry(blocks):
    blocks.add("safe", states={"open": (False, True)}, facts={"hardness": 9})
    blocks.facts("stairs")["drops"] = "planks"
    twin = blocks.copy()
    twin.facts("safe")["hardness"] = 1
    assert blocks.facts("safe[open=true]") == {"hardness": 9}
    assert twin.facts("stairs@90") == {"drops": "planks"}
    assert Blocks.default().facts("stairs") == {}


def test_collision_is_apart_from_looks_and_turns_with_the_block(blocks):
    blocks.add("rail", shape="slab", collision=[((0, 0, 0), (1, 0.25, 1.5))], orientation="facing4")
    assert blocks.definition("rail[facing=east]").collision == (((0.75, 0, 0), (1, 1, 1.5)),)
    tables, block = blocks.tables, blocks["rail"]
    assert [
        tables.boxes[tables.box_start[shapes[block]], 5] for shapes in (tables.shape, tables.collision)
    ] == [0.5, 1.5]
    upside_down = blocks.mirrored(blocks.ensure("fence"), "z")
    assert blocks.definition(upside_down).collision == (((0.375, 0.375, 0), (0.625, 0.625, 1.5)),)


def test_redefine_changes_all_variants_and_keeps_the_rest(blocks):
    count, held = len(blocks), blocks.tables
    blocks.redefine(blocks["oven[lit=true]"], texture=np.eye(2))
    blocks.redefine("stairs", color="green")
    assert len(blocks) == count
    assert blocks.image("oven").shape == (2, 2, 4)
    assert (blocks.definition("oven[lit=true]").light, blocks.definition("oven").color) == (
        (13,) * 3,
        (1, 0, 0, 1),
    )
    assert blocks.definition("stairs@270").color[0] == 0
    assert blocks.definition("stairs@270").shape == Shape.stairs().turned(3)
    assert held.color[blocks["stairs"], 0, 0] > 100  # what a running job reads stays as it was
    blocks.redefine("oven", light=None)
    assert not any(blocks.tables.light[blocks.variants("oven")].ravel())
    blocks.redefine("oven", variant=lambda fuel: {"light": fuel})
    assert blocks.definition("oven[fuel=2]").light == (2, 2, 2)
    blocks.redefine("oven[lit=True]", light=9)
    assert blocks.tables.light[blocks.variants("oven"), 0].tolist() == [0, 9, 1, 9, 2, 9]
    assert Blocks.default().definition("stairs").color[0] == 1


def test_a_liquids_levels_and_what_stands_in_it_follow_redefine(blocks):
    blocks.ensure("reeds")
    blocks.redefine("water", absorb=(2, 1, 1), height=0.5)
    for name in ("water_4", "reeds[water=4]"):
        assert (blocks.definition(name).absorb, blocks.definition(name).height) == ((2, 1, 1), 0.25)
    assert blocks.definition("reeds").absorb == (0, 0, 0)


@pytest.mark.parametrize(
    ("name", "arguments"),
    [("leaves", {"kind": "opaque", "sway": False}), ("air", {}), ("oven", {"light": 99})],
)
def test_a_refused_redefine_changes_nothing(blocks, name, arguments):
    before = blocks.revision
    with pytest.raises(ValueError, match=r"cannot change|no definition|light must"):
        blocks.redefine(name, color="blue", **arguments)
    assert blocks.revision == before


def test_the_levels_of_a_games_own_liquid_look_like_it():
    blocks = Blocks()
    for name in ("water", "oil"):
        source = blocks.add(name, kind="liquid", color=(1, 0, 0, 0.7), light=4)
        level = blocks.definition(blocks.ensure(f"{name}_4"))
        assert (level.color, level.light, level.family, level.height) == (
            (1, 0, 0, 0.7),
            (4, 4, 4),
            source,
            7 / 16,
        )
