"""The shapes, colours and turns of blocks from Minecraft and Luanti files."""

import itertools
import random

import numpy as np
import pytest

from voxelecs import Blocks
from voxelecs.blocks.imported import materials, minecraft, names, palette
from voxelecs.blocks.imported.adding import ids_of
from voxelecs.blocks.imported.forms import FORMS
from voxelecs.blocks.shapes import transformed
from voxelecs.blocks.symmetry import ALL, MIRRORS, QUARTER_TURNS, UP

LEVEL = [symmetry for symmetry in ALL if symmetry.z == UP]
FOUR, BOOL = "north east south west", "true false"


def definition(name, blocks=None):
    blocks = blocks or Blocks.default()
    return blocks.definition(ids_of(blocks.catalog, [name if ":" in name else f"minecraft:{name}"])[0])


def filled(shape):
    """Which of 16³ small cubes lie in a shape's boxes."""
    grid = np.zeros((16, 16, 16), bool)
    for box in shape.boxes * 16:
        grid[tuple(map(slice, np.floor(box[:3]).astype(int), np.ceil(box[3:]).astype(int)))] = True
    return grid


def boxes(*corners):
    grid = np.zeros((16, 16, 16), bool)
    for box in corners:
        grid[tuple(map(slice, box[:3], box[3:]))] = True
    return grid


def states(kind, **properties):
    for values in itertools.product(*(text.split() for text in properties.values())):
        yield names.joined(kind, dict(zip(properties, values, strict=True)))


LOWER, UPPER = (0, 0, 0, 16, 16, 8), (0, 0, 8, 16, 16, 16)
WEST, EAST, SOUTH, NORTH = (
    (0, 0, 0, 3, 16, 16),
    (13, 0, 0, 16, 16, 16),
    (0, 0, 0, 16, 3, 16),
    (0, 13, 0, 16, 16, 16),
)


@pytest.mark.parametrize(
    ("name", "wanted"),
    [
        ("oak_stairs[facing=north]", [LOWER, (0, 8, 8, 16, 16, 16)]),
        ("oak_stairs[facing=east,half=top]", [UPPER, (8, 0, 0, 16, 16, 8)]),
        ("stone_stairs[facing=north,shape=outer_left]", [LOWER, (0, 8, 8, 8, 16, 16)]),
        ("stone_stairs[facing=south,half=top,shape=outer_left]", [UPPER, (8, 0, 0, 16, 8, 8)]),
        ("stone_stairs[facing=west,shape=inner_right]", [LOWER, (0, 0, 8, 8, 16, 16), (0, 8, 8, 16, 16, 16)]),
        ("brick_slab[type=top]", [UPPER]),
        ("brick_slab", [LOWER]),
        ("oak_door[facing=east,hinge=left,open=false]", [WEST]),
        ("oak_door[facing=east,hinge=left,open=true]", [NORTH]),
        ("oak_door[facing=east,hinge=right,open=true]", [SOUTH]),
        ("iron_door[facing=south,half=upper,hinge=left,open=true]", [EAST]),
        ("oak_trapdoor[facing=north,half=top,open=true]", [SOUTH]),
        ("oak_trapdoor[facing=north,half=top,open=false]", [(0, 0, 13, 16, 16, 16)]),
        ("glass_pane[east=true,north=false]", [(7, 7, 0, 16, 9, 16)]),
        ("iron_bars[south=true]", [(7, 0, 0, 9, 9, 16)]),
        ("oak_fence[west=true]", [(6, 6, 0, 10, 10, 16), (0, 7, 6, 6, 9, 9), (0, 7, 12, 6, 9, 15)]),
        ("brick_wall[north=tall,south=low,up=false]", [(5, 8, 0, 11, 16, 16), (5, 0, 0, 11, 8, 14)]),
        ("torch", [(7, 7, 0, 9, 9, 10)]),
        ("wall_torch[facing=east]", [(0, 6, 3, 6, 10, 13)]),
        ("oak_wall_sign[facing=north]", [(0, 0, 4, 16, 2, 12)]),
        ("stone_button[face=floor,facing=north]", [(5, 6, 0, 11, 10, 2)]),
        ("stone_button[face=ceiling,facing=east]", [(6, 5, 14, 10, 11, 16)]),
        ("chain[axis=z]", [(7, 0, 7, 9, 16, 9)]),
        ("snow[layers=3]", [(0, 0, 0, 16, 16, 6)]),
        ("vine[east=true]", [(15, 0, 0, 16, 16, 16)]),
        ("chest[facing=north,type=left]", [(1, 1, 0, 16, 15, 14), (15, 15, 7, 16, 16, 11)]),
        ("stairs:stair_wood", [LOWER, (0, 8, 8, 16, 16, 16)]),
        ("stairs:stair_wood[param2=1]", [LOWER, (8, 0, 8, 16, 16, 16)]),
        ("stairs:stair_wood[param2=21]", [UPPER, (0, 0, 0, 8, 16, 8)]),
        ("stairs:stair_outer_stone", [LOWER, (0, 8, 8, 8, 16, 16)]),
        ("stairs:slab_stone[param2=12]", [(0, 0, 0, 8, 16, 16)]),
        ("doors:door_wood_a[param2=3]", [EAST]),
        ("doors:hidden[door=door_wood_a,param2=3]", [EAST]),
        ("doors:door_wood_c[param2=1]", [WEST]),
        ("homely:door_oak_a[param2=0]", [SOUTH]),
        ("doors:trapdoor_open", [NORTH]),
        ("xpanes:pane_flat[param2=1]", [(7, 0, 0, 9, 16, 16)]),
        ("default:torch[param2=1]", [(7, 7, 0, 9, 9, 10)]),
        ("default:torch_wall[param2=3]", [(0, 6, 3, 6, 10, 13)]),
    ],
)
def test_a_block_fills_the_part_of_its_voxel_that_it_does_in_its_own_game(name, wanted):
    assert np.array_equal(filled(definition(name).shape), boxes(*wanted))


TURNING = [
    *states("minecraft:oak_stairs", facing=FOUR, half="top bottom", shape="straight inner_left outer_right"),
    *states("minecraft:oak_door", facing=FOUR, hinge="left right", open=BOOL),
    *states("minecraft:oak_trapdoor", facing=FOUR, half="top bottom", open=BOOL),
    *states("minecraft:oak_fence_gate", facing=FOUR, open=BOOL),
    *states("minecraft:oak_fence", north=BOOL, east=BOOL, south=BOOL, west=BOOL),
    *states("minecraft:brick_wall", north="low none", east="tall", south="none", west="none low", up=BOOL),
    *states("minecraft:chest", facing=FOUR, type="single left right"),
    *states("minecraft:lever", facing=FOUR, face="floor wall ceiling"),
    *states("minecraft:end_rod", facing=FOUR + " up down"),
    *states("minecraft:hopper", facing=FOUR + " down"),
    *states("minecraft:red_bed", facing=FOUR, part="head foot"),
    *states("minecraft:wall_torch", facing=FOUR),
    *states("minecraft:chain", axis="x y z"),
    *states("minecraft:oak_sign", rotation="0 4 8 12"),
    *states("mod:thing_slab", type="top bottom"),
    *(f"stairs:{path}[param2={n}]" for path in ("stair_wood", "stair_inner_wood") for n in range(1, 24)),
    *states("stairs:stair_outer_stone", param2="1 2 7 22"),
    *states("default:ladder_wood", param2="2 3 4 5"),
    *states("doors:door_wood_a", param2="1 2"),
    "stairs:stair_wood",
]


@pytest.mark.parametrize("symmetry", LEVEL)
def test_a_turned_name_has_the_turned_shape(symmetry):
    blocks, back = Blocks.default(), next(each for each in LEVEL if each.after(symmetry) == LEVEL[0])
    for name in TURNING:
        moved = names.transformed(name, symmetry)
        wanted = transformed(definition(name, blocks).shape, symmetry)
        assert np.array_equal(filled(definition(moved, blocks).shape), filled(wanted)), (name, moved)
        assert names.transformed(moved, back) == name


@pytest.mark.parametrize(
    ("name", "symmetry", "wanted"),
    [
        ("oak_stairs[half=top,facing=north]", QUARTER_TURNS[1], "oak_stairs[half=top,facing=west]"),
        ("oak_log[axis=x]", QUARTER_TURNS[3], "oak_log[axis=z]"),
        ("oak_log[axis=y]", QUARTER_TURNS[1], "oak_log[axis=y]"),
        ("oak_sign[rotation=1]", QUARTER_TURNS[1], "oak_sign[rotation=13]"),
        ("oak_sign[rotation=1]", MIRRORS[0], "oak_sign[rotation=15]"),
        ("oak_sign[rotation=1]", MIRRORS[1], "oak_sign[rotation=7]"),
        ("rail[shape=north_east]", QUARTER_TURNS[1], "rail[shape=north_west]"),
        ("rail[shape=north_south]", QUARTER_TURNS[1], "rail[shape=east_west]"),
        ("rail[shape=ascending_east]", QUARTER_TURNS[2], "rail[shape=ascending_west]"),
        ("jigsaw[orientation=north_up]", QUARTER_TURNS[1], "jigsaw[orientation=west_up]"),
        ("fence[north_east=true,north_west=false]", MIRRORS[0], "fence[north_east=false,north_west=true]"),
        (
            "oak_stairs[facing=east,half=top,shape=inner_left]",
            MIRRORS[2],
            "oak_stairs[facing=east,half=bottom,shape=inner_left]",
        ),
        ("hopper[facing=down]", MIRRORS[2], "hopper[facing=down]"),
        ("piston[facing=down]", MIRRORS[2], "piston[facing=up]"),
        ("brick_wall[up=true]", MIRRORS[2], "brick_wall[up=true]"),
        ("repeater[delay=3,powered=true]", QUARTER_TURNS[1], "repeater[delay=3,powered=true]"),
    ],
)
def test_properties_turn_as_minecraft_spells_them(name, symmetry, wanted):
    assert names.transformed(f"minecraft:{name}", symmetry) == f"minecraft:{wanted}"


@pytest.mark.parametrize(
    ("name", "face"),
    [
        ("oak_log[axis=x]", 0),
        ("oak_log[axis=z]", 2),
        ("acacia_log[axis=y]", 4),
        ("default:tree[param2=12]", 0),
    ],
)
def test_a_log_shows_its_rings_at_its_ends(name, face):
    blocks = Blocks.default()
    block = blocks[definition(name, blocks).name]
    brightness = blocks.tables.color[block, :, 0]
    assert set(np.argsort(brightness)[-2:]) == {face, face + 1}


def test_kinds_light_and_water():
    blocks = Blocks.default()
    looks = {
        name: definition(name, blocks)
        for name in (
            *("poppy", "oak_leaves", "red_stained_glass", "light_blue_stained_glass_pane", "water[level=0]"),
            *(
                "water[level=6]",
                "oak_fence[waterlogged=true]",
                "kelp",
                "ladder[facing=west]",
                "stone_slab[type=double]",
            ),
        )
    }
    assert not looks["poppy"].solid
    assert (looks["oak_leaves"].kind, looks["red_stained_glass"].kind) == ("foliage", "transparent")
    assert looks["light_blue_stained_glass_pane"].blended
    assert looks["water[level=0]"].family == looks["kelp"].liquid == blocks["water"]
    assert looks["water[level=6]"].height == blocks.definition("water_2").height
    assert looks["oak_fence[waterlogged=true]"].liquid == blocks["water"]
    assert looks["ladder[facing=west]"].climbable
    assert looks["stone_slab[type=double]"].kind == "opaque"
    for name in ("torch", "soul_wall_torch", "glowstone", "furnace[lit=true]", "lava", "light[level=3]"):
        assert any(definition(name, blocks).light), name
    for name in ("redstone_lamp[lit=false]", "furnace", "fire_coral", "light_blue_wool", "torchflower"):
        assert not any(definition(name, blocks).light), name
    assert "lava" not in blocks  # the name stays free for the game


@pytest.mark.parametrize("dye", ["red", "light_blue", "lime", "black"])
@pytest.mark.parametrize("material", ["wool", "concrete", "carpet", "stained_glass"])
def test_a_dyed_block_is_drawn_in_its_colour(dye, material):
    blocks = Blocks()
    block = blocks.ensure(f"minecraft:{dye}_{material}")
    wanted = list(bytes.fromhex(palette.DYE_COLORS[dye]))
    assert np.abs(blocks.tables.color[block, 4, :3].astype(int) - wanted).max() < 16


def test_common_materials_share_the_stock_textures_or_one_grey_picture():
    blocks = Blocks.default()
    for theirs, ours in (
        ("cobblestone_stairs", "cobblestone"),
        ("oak_planks", "planks"),
        ("bricks", "brick"),
    ):
        assert blocks.image(blocks.ensure(f"minecraft:{theirs}")) is blocks.image(ours)
    assert blocks.image(blocks.ensure("minecraft:red_wool")) is blocks.image(
        blocks.ensure("minecraft:cyan_wool")
    )


def test_every_form_has_a_name_and_every_named_form_a_shape():
    assert set(minecraft.ENDINGS) == set(FORMS)


def test_any_words_and_properties_make_a_block():
    draw = random.Random(19)
    endings = [end.lstrip("-") for ends in minecraft.ENDINGS.values() for end in ends.split()]
    words = [
        *palette.PHRASES,
        *palette.FINISHES,
        *["ore", "log", "wood", "stair", "slab", "door", "a", "gate", "open", "potted", "3"],
        "",
    ]
    keys = "facing,half,type,shape,axis,hinge,open,face,rotation,level,layers,age,lit,north,up,waterlogged"
    texts = "up,down,top,upper,x,z,true,0,7,21,255,99999999999,-1,ascending,inner_left,²,"
    keys, texts = [*keys.split(","), "param2", "door", "color"], [*FOUR.split(), *texts.split(",")]
    blocks = Blocks()
    for _ in range(1200):
        path = "_".join([*draw.sample(words, draw.randrange(3)), draw.choice(endings + words)])
        properties = {key: draw.choice(texts) for key in draw.sample(keys, draw.randrange(5))}
        name = names.joined(f"{draw.choice(['minecraft', 'default', 'mod', 'wool'])}:{path}", properties)
        (block,) = ids_of(blocks.catalog, [name])
        assert blocks.name(block) == names.canonical(name)
        assert len(materials.color_of(name)) == 4
        assert blocks.catalog.imported_type(blocks.mirrored(blocks.turned(block), draw.randrange(3)))


@pytest.mark.parametrize(
    "name",
    [
        "chest",
        "oak_stairs",
        "oak_door[facing=east]",
        "oak_slab",
        "oak_fence[east=true,north=false,south=false,west=false]",
    ],
)
def test_every_turn_of_a_block_can_be_derived_from_it_and_no_other_spelling(name):
    blocks = Blocks()
    ids_of(blocks.catalog, [name := f"minecraft:{name}"])
    for symmetry in LEVEL:
        assert blocks.catalog.can_derive(names.canonical(names.transformed(name, symmetry)))
    assert not blocks.catalog.can_derive(names.joined(names.split(name)[0], {"n": 1}))


def test_dead_coral_has_lost_its_colour():
    assert np.ptp(materials.color_of("minecraft:dead_brain_coral_block")[:3]) < 16
