"""States in a world: voxel data, filters, placing, copying with data, records and saves."""

import contextlib

import numpy as np
import pytest

import voxelecs
from voxelecs import Blocks, Empty, Flat, Planet, Structure, Terrain, VoxelWorld


def add_oven(blocks, **states):
    return blocks.add("oven", states=states) if states else blocks.add("oven")


@pytest.fixture
def make():
    with contextlib.ExitStack() as stack:
        yield lambda generator=None, **options: stack.enter_context(
            VoxelWorld(generator or Empty(), chunk_size=16, **options)
        )


@pytest.fixture
def world(make):
    world = make(Flat())
    add_oven(world.blocks, lit=(False, True))
    return world


def test_voxel_data_lasts_as_long_as_the_type(world):
    world[0, 0, 0], world[1, 0, 0] = "oven", "stairs"
    world.data[0, 0, 0] = world.data[1, 0, 0] = "ore"
    world.set_state((0, 0, 0), lit=True)
    assert world.blocks.name(world[0, 0, 0]) == "oven[lit=true]"
    world[0:2, 0, 0] = ["oven", "stairs@90"]
    assert world.data.within((0, 0, 0), (2, 1, 1)) == {(0, 0, 0): "ore"}
    world[0, 0, 0] = "stone"
    assert (0, 0, 0) not in world.data
    with pytest.raises(ValueError, match="'stone' has no property 'lit'"):
        world.set_state((0, 0, 0), lit=True)


def test_brushes_take_a_types_name_for_all_its_states(world):
    row = ["oven", "oven[lit=true]", "oven", "stone"]
    for edit in (
        lambda: world.edit.replace((0, 0, 0), (4, 1, 1), "oven", "air"),
        lambda: world.edit.sphere((2, 0, 0), 4, "air", only=["oven"]),
        lambda: world.edit.flood_fill((0, 0, 0), "air"),
    ):
        world[0:4, 0, 0] = row
        edit()
        assert world[0:4, 0, 0].tolist() == [0, 0, 0, world.blocks["stone"]]


@pytest.mark.parametrize("air", [False, True])
def test_copy_can_take_data_along(world, air):
    world[15, 0, 0], world[16, 2, 1] = "oven", "stone"
    world.data[15, 0, 0] = {"items": [1]}
    assert world.copy((15, 0, 0), (17, 3, 2)).data == {}
    model = world.copy((15, 0, 0), (17, 3, 2), data=True)
    assert model.data == {(0, 0, 0): {"items": [1]}}
    world.paste(model, (100, 0, 0), turns=1, mirror="z", air=air)
    assert world.blocks.type_of(world[102, 0, 1]) == "oven"
    assert world.data.within((99, -1, 0), (104, 4, 3)) == {(102, 0, 1): {"items": [1]}}
    world.undo()
    assert (102, 0, 1) not in world.data


def test_a_paste_with_data_leaves_none_of_the_old(world):
    world[0, 0, 0] = "oven"
    model = world.copy((0, 0, 0), (2, 1, 1), data=True)
    world.data[0, 0, 0] = world.data[1, 0, 0] = "gold"
    world.paste(model, (0, 0, 0))
    assert list(world.data.within((0, 0, 0), (2, 1, 1))) == [(1, 0, 0)]


def test_swapping_a_type_keeps_the_properties_that_both_have(world):
    blocks = world.blocks
    world[0, 0, 0] = blocks.ensure("door[facing=east,open=true]")
    model = world.copy((0, 0, 0), (1, 1, 2))
    blocks.add("screen", shape="slab", orientation="facing4", extends="up", states={"torn": (False, True)})
    world.edit.replace((0, 0, 0), (1, 1, 2), "door", "screen[torn=true]")
    world.paste(model, (2, 0, 0), mapping={"door": "screen[torn=true]"})
    wanted = [f"screen[facing=east,part={part},torn=true]" for part in ("lower", "upper")]
    assert list(map(blocks.name, world[0:3, 0, 0:2][::2].ravel())) == wanted * 2


def test_a_structures_furniture_is_no_foundation():
    blocks, ids = Blocks.default(), np.empty((64, 64, 64), np.uint16)
    camp = Structure([[["chest"], ["furnace"], ["trunk"]]], 1.0, height=(-99, 99), max_slope=9)
    terrain = Terrain(structures=[camp], trees=[])
    terrain.bound_to(blocks, 0).fill(ids, 0, 0, terrain.height_at(32, 32) - 32)
    deepest = [
        np.isin(ids, blocks.variants(name)).sum(axis=2).max() for name in ("chest", "furnace", "trunk")
    ]
    assert deepest == [1, 1, 4]


def test_a_record_brings_a_mirror_image_that_the_other_world_has_not_made(world, make):
    other = make()
    world.on_edit.connect(other.apply)
    world[0, 0, 0] = world.blocks.mirrored("slab", "z")
    voxelecs.tick()
    assert other.blocks.definition(other[0, 0, 0]).shape.boxes.tolist() == [[0, 0, 0.5, 1, 1, 1]]


FLOOR, WALL_LOW, WALL_HIGH, CEILING = (0.2, 1, -2), (0, 2.5, -1.3), (0.3, 2.5, -0.7), (0, 0.5, 1.5)


@pytest.mark.parametrize(
    ("name", "view", "wanted"),
    [
        ("furnace[lit=true]", (1, 0.2, -1), {"facing": "west", "lit": True}),
        ("furnace", FLOOR, {"facing": "south"}),
        ("plank_stairs", FLOOR, {"facing": "south", "half": "bottom"}),
        ("plank_slab", WALL_LOW, {"half": "bottom"}),
        ("plank_slab", WALL_HIGH, {"half": "top"}),
        ("plank_slab", CEILING, {"half": "top"}),
        ("trunk", FLOOR, {"axis": "z"}),
        ("trunk", WALL_LOW, {"axis": "y"}),
        ("torch", FLOOR, {"facing": "up"}),
        ("torch", (3, 2.5, 0), {"facing": "south"}),
        ("ladder", (3, 2.5, 0), {"facing": "south"}),
        ("ladder", (-1, 0.2, -2), {"facing": "east"}),
        ("door", (-0.2, 1, -2), {"facing": "south", "hinge": "left", "part": "lower"}),
        ("door", (0.2, 1, -2), {"hinge": "right"}),
        ("piston", FLOOR, {"facing": "up"}),
        ("piston", (3, 2.5, 0), {"facing": "west"}),
        ("die", FLOOR, {"facing": "south", "roll": 0}),
        ("die", CEILING, {"facing": "south", "roll": 180}),
        ("fence", (-3, 0, -2), {"water": 8}),
        ("fence", (-3, 1, -2), {"water": 3}),
        ("fence[water=8]", FLOOR, {"water": 0}),
    ],
)
def test_a_click_and_a_view_give_the_state_to_place(world, name, view, wanted):
    world.blocks.add("piston", orientation="facing6")
    world.blocks.add("die", orientation="rotation24")
    block = world.blocks.ensure(name)
    world[-8:8, 3, 0:3] = world[-8:8, -8:8, 3] = "stone"
    world[-3, 0:2, 0] = ["water", "water_3"]
    world.ready((-8, -8, -2), (8, 8, 4), meshes=False).result()
    hit = world.raycast((0.5, 0.5, 1.6 if view in (WALL_LOW, WALL_HIGH) else 2), view)
    assert world.blocks.properties(world.state_for(block, hit, view)).items() >= wanted.items()


def test_plain_blocks_are_placed_by_their_turns(world):
    world.ready((-8, -8, -2), (8, 8, 4), meshes=False).result()
    hit = world.raycast((0.5, 0.5, 2), (-1, 0, -1))
    assert [world.blocks.name(world.state_for(name, hit, (-1, 0, -1))) for name in ("stairs", "stone")] == [
        "stairs@90",
        "stone",
    ]
    with pytest.raises(TypeError, match="hit must be a Hit"):
        world.state_for("stone", None, (1, 0, 0))


@pytest.mark.parametrize("when", ["before opening", "after opening", "after loading"])
@pytest.mark.parametrize(
    ("old", "new", "wanted"),
    [
        ({"lit": (False, True)}, {"lit": (True, False)}, ["[lit=false]", "[lit=true]"]),
        (
            {"lit": (False, True)},
            {"lit": (False, True), "age": (4, 5)},
            ["[age=4,lit=false]", "[age=4,lit=true]"],
        ),
        ({"age": (0, 1), "lit": (True,)}, {"lit": (False, True)}, ["[lit=true]", "[lit=true]"]),
        ({"age": (0, 9)}, {"age": (0, 1)}, ["[age=0]", "[age=0]"]),
        ({"lit": (False, True)}, {}, ["", ""]),
        ({}, {"lit": (False, True)}, ["[lit=false]", "[lit=false]"]),
    ],
)
def test_a_save_survives_a_change_of_properties(make, tmp_path, when, old, new, wanted):
    path, wanted = tmp_path / "world.db", ["oven" + brackets for brackets in wanted]
    world = make(path=path)
    add_oven(world.blocks, **old)
    ids = world.blocks.variants("oven")
    assert world[0, 0, 0] == 0
    for x in (0, 100):  # loaded, and not
        world[x, 0:2, 0] = ids[0]
        world.data[x, 1, 0] = "ore"
        world[x, 1, 0] = ids[-1]
    world.close()
    for _ in range(2):
        blocks = Blocks()
        if when == "before opening":
            add_oven(blocks, **new)
        world = make(path=path, blocks=blocks)
        if when == "after loading":
            assert world[0, 0:2, 0].all()
            assert world[100, 0:2, 0].all()
        if when != "before opening":
            add_oven(blocks, **new)
        for x in (0, 100):
            found = world[x, 0:2, 0]
            assert list(map(blocks.name, found)) == wanted
            assert when == "after loading" or found.tolist() == [blocks[name] for name in wanted]
            assert set(found) <= set(blocks.variants("oven"))
            assert world.data[x, 1, 0] == "ore"
            world[x, 5, 0] = "air" if world[x, 5, 0] else wanted[0]
        world.close()


def test_a_saved_plain_name_with_brackets_is_not_taken_for_a_state(make, tmp_path):
    for _ in range(2):
        blocks = Blocks()
        blocks.add("door")
        world = make(path=tmp_path / "world.db", blocks=blocks)
        own = blocks.add("door[open=true]")
        assert world[0, 0, 0] in (0, own)
        world[0, 0, 0] = own
        world.close()


def test_mirror_images_and_old_turns_come_back_from_a_save(make, tmp_path):
    world = make(path=tmp_path / "world.db")
    blocks = world.blocks
    blocks.add("oven", turns=True)
    world[0, 0, 0:3] = [blocks.mirrored("slab", "z"), blocks.mirrored(blocks.ensure("chest"), "z"), "oven@90"]
    saved = [blocks.definition(block).shape for block in world[0, 0, 0:2]]
    world.close()
    world = make(path=tmp_path / "world.db")
    world.blocks.ensure("chest")
    world.blocks.add("oven", orientation="facing4")
    assert [world.blocks.definition(block).shape for block in world[0, 0, 0:2]] == saved
    assert world.blocks.name(world[0, 0, 2]) == "oven[facing=east]"


def test_a_structures_new_option_enters_its_identity_only_when_it_is_set(make, tmp_path):
    def terrain(**options):
        return Terrain(structures=[Structure(np.ones((1, 1, 1), int), **options)])

    make(terrain(), path=tmp_path / "world.db").close()
    assert b"mirror" not in (tmp_path / "world.db").read_bytes()
    with pytest.raises(voxelecs.StorageError):
        make(terrain(mirror=True), path=tmp_path / "world.db")


def test_a_structure_under_the_sea_stands_in_the_water():
    blocks, ids = Blocks.default(), np.empty((64, 64, 64), np.uint16)
    post = Structure(np.full((1, 1, 40), "fence"), 1.0, height=(-30, -4), max_slope=9, foundation=0)
    terrain = Terrain(structures=[post])
    x = next(x for x in range(0, 10**5, 64) if -25 < terrain.height_at(x + 32, 32) < -8)
    terrain.bound_to(blocks, 0).fill(ids, x, 0, -32)
    wet = np.isin(ids, blocks.matching("fence[water=8]"))
    assert wet[:, :, 31].any()
    assert not wet[:, :, 32:].any()
    assert np.isin(ids[:, :, 32], blocks.matching("fence[water=0]")).any()


def test_a_trunk_on_a_planet_lies_along_the_way_up():
    blocks, ids = Blocks.default(), np.empty((64, 64, 64), np.uint16)
    pole = Structure(np.full((1, 1, 3), "trunk"), 1.0, height=(-99, 99), max_slope=9)
    bound = Planet(radius=100, structures=[pole], trees=[]).bound_to(blocks, 0)
    for axis, name in enumerate("xyz"):
        bound.fill(ids, *(-130 if other == axis else -32 for other in range(3)))
        assert set(ids.ravel()) & set(blocks.variants("trunk")) == {blocks.state("trunk", axis=name)}
