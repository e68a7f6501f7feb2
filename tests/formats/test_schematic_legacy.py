"""Schematics from before Minecraft 1.13: their ids, and what they leave to a block's neighbours."""

import itertools

import pytest

from tests.support import schematic_files as build
from tests.support.schematic_files import BYTE, SHORT, Tag, names_by_cell
from voxelecs.blocks.imported.materials import is_known
from voxelecs.formats.loading import load_model
from voxelecs.formats.schematics.legacy_ids import modern_name
from voxelecs.formats.schematics.names import is_well_formed, properties_of

STONE, AIR, FENCE, PANE, WALL = (1, 0), (0, 0), (85, 0), (102, 0), (139, 0)
STEPS = {"north": (0, -1), "east": (1, 0), "south": (0, 1), "west": (-1, 0)}  # in the file's x and z
FACING_DATA = {"east": 0, "west": 1, "south": 2, "north": 3}


@pytest.fixture
def load(tmp_path):
    return lambda contents: load_model(build.write(tmp_path, contents))


@pytest.fixture
def middle(load):
    """Gives the properties of a block among neighbours, which are named by their side."""

    def properties(block, above=AIR, **beside):
        around = {(1 + STEPS[side][0], 0, 1 + STEPS[side][1]): other for side, other in beside.items()}
        model = load(build.legacy({(1, 0, 1): block, (1, 1, 1): above, (0, 0, 2): STONE} | around))
        return properties_of(names_by_cell(model)[1, 1, 0])

    return properties


@pytest.mark.parametrize(
    ("block", "data", "name"),
    [
        (1, 6, "polished_andesite"),
        (1, 7, "stone"),
        (9, 3, "water[level=3]"),
        (17, 9, "spruce_log[axis=z]"),
        (17, 14, "birch_wood[axis=y]"),
        (18, 7, "jungle_leaves[persistent=true]"),
        (26, 11, "red_bed[facing=east,occupied=false,part=head]"),
        (35, 8, "light_gray_wool"),
        (43, 8, "smooth_stone"),
        (44, 12, "brick_slab[type=top]"),
        (50, 2, "wall_torch[facing=west]"),
        (75, 5, "redstone_torch[lit=false]"),
        (66, 9, "rail[shape=north_east]"),
        (77, 11, "stone_button[face=wall,facing=south,powered=true]"),
        (96, 14, "oak_trapdoor[facing=west,half=top,open=true]"),
        (99, 10, "mushroom_stem[down=false,east=true,north=true,south=true,up=false,west=true]"),
        (106, 9, "vine[east=true,north=false,south=true,west=false]"),
        (140, 9, "potted_cactus"),
        (145, 5, "chipped_anvil[facing=west]"),
        (155, 3, "quartz_pillar[axis=x]"),
        (164, 7, "dark_oak_stairs[facing=north,half=top,shape=straight]"),
        (187, 6, "acacia_fence_gate[facing=north,open=true]"),
        (234, 1, "black_shulker_box[facing=up]"),
        (252, 14, "red_concrete_powder"),
        (255, 2, "structure_block[mode=corner]"),
    ],
)
def test_ids_and_data_become_modern_names(block, data, name):
    assert modern_name(block, data) == f"minecraft:{name}"


def test_every_vanilla_block_has_a_sound_name_whose_looks_are_known():
    names = {modern_name(block, data) for block in (*range(1, 253), 255) for data in range(16)}
    assert [name for name in names if not (is_well_formed(name) and is_known(name))] == []


@pytest.mark.parametrize("world_edit", [False, True])
@pytest.mark.parametrize("width", [5, 6])
def test_add_blocks_follows_the_order_of_the_program_that_wrote_it(load, world_edit, width):
    row = [(1234, 5), STONE, (256, 0), (217, 0), (4095, 15)]
    blocks = {(x, 0, 0): block for x, block in enumerate(row)}
    model = load(build.legacy(blocks, size=(width, 1, 1), world_edit=world_edit))
    assert names_by_cell(model) == {
        (0, 0, 0): "legacy:id_1234[data=5]",
        (1, 0, 0): "minecraft:stone",
        (2, 0, 0): "legacy:id_256[data=0]",
        (4, 0, 0): "legacy:id_4095[data=15]",
    }


def test_old_schematica_files_have_a_whole_byte_of_high_bits(load):
    model = load(build.legacy({(0, 0, 0): (2, 0xF1)}) | {"Add": build.byte_array([3])})
    assert model.names.tolist() == ["legacy:id_770[data=1]"]


@pytest.mark.parametrize("field", ["SchematicaMapping", "BlockIDs"])
def test_a_file_may_name_the_ids_of_mods(load, field):
    ids = {"minecraft:wool": 35, "Big Mod|Core:oak_stairs": 700, "mod:ore": 200, "oak_door": 800}
    listed = {name: Tag(SHORT, block) for name, block in ids.items()}
    listed = listed if field == "SchematicaMapping" else {str(block): name for name, block in ids.items()}
    blocks = {(0, 0, 0): (35, 1), (1, 0, 0): (700, 2), (2, 0, 0): (200, 0), (3, 0, 0): (800, 1)}
    assert load(build.legacy(blocks) | {field: listed}).names.tolist() == [
        "minecraft:orange_wool",
        "Big Mod|Core:oak_stairs[data=2]",
        "mod:ore",
        "minecraft:oak_door[data=1]",
    ]


def test_the_halves_of_a_door_share_what_each_stores(load):
    blocks = {(0, 0, 0): (64, 6), (0, 1, 0): (64, 9), (1, 0, 0): (71, 3), (1, 1, 0): (64, 9)}
    assert load(build.legacy(blocks)).names.tolist() == [
        "minecraft:oak_door[facing=west,half=lower,hinge=right,open=true,powered=false]",
        "minecraft:oak_door[facing=west,half=upper,hinge=right,open=true,powered=false]",
        "minecraft:iron_door[facing=north,half=lower,hinge=left,open=false,powered=false]",
        "minecraft:oak_door[facing=east,half=upper,hinge=right,open=false,powered=false]",
    ]


def test_a_tall_plants_upper_half_is_of_the_kind_below(load):
    blocks = {(0, 0, 0): (175, 4), (0, 1, 0): (175, 10), (1, 0, 0): STONE, (1, 1, 0): (175, 9)}
    names = load(build.legacy(blocks)).names.tolist()
    assert names[1::2] == ["minecraft:rose_bush[half=upper]", "minecraft:lilac[half=upper]"]


def stairs(facing, top=False, block=53):
    return block, FACING_DATA[facing] + 4 * top


@pytest.mark.parametrize(("turns", "top"), list(itertools.product(range(4), (False, True))))
def test_stairs_form_corners_as_in_the_game(middle, turns, top):
    ahead, right, behind, left = (list(STEPS)[(side + turns) % 4] for side in range(4))

    def shape(beside):
        others = {side: stairs(facing, top, 108) for side, facing in beside.items()}
        return middle(stairs(ahead, top), **others)["shape"]

    assert shape({ahead: left}) == "outer_left"
    assert shape({ahead: right}) == "outer_right"
    assert shape({behind: left}) == "inner_left"
    assert shape({behind: right}) == "inner_right"
    assert shape({ahead: left, behind: right}) == "outer_left"
    assert shape({ahead: behind, behind: ahead, left: right}) == "straight"
    assert (shape({ahead: left, right: ahead}), shape({ahead: left, left: ahead})) == (
        "straight",
        "outer_left",
    )
    assert (shape({behind: left, left: ahead}), shape({behind: left, right: ahead})) == (
        "straight",
        "inner_left",
    )
    assert middle(stairs(ahead, top), **{ahead: stairs(left, not top)})["shape"] == "straight"


@pytest.mark.parametrize(
    ("block", "north", "east", "south", "west", "joined"),
    [
        (FENCE, (188, 0), STONE, (113, 0), (50, 5), {"north", "east"}),
        (FENCE, (107, 1), (107, 1), PANE, (107, 0), {"north", "west"}),
        (FENCE, stairs("south"), stairs("east"), (18, 0), (43, 0), {"north", "west"}),
        ((113, 0), FENCE, (44, 0), (113, 0), AIR, {"south"}),
        (PANE, (101, 0), (20, 0), (107, 1), (160, 3), {"north", "east", "west"}),
        (WALL, FENCE, (139, 1), STONE, (107, 0), {"east", "south", "west"}),
    ],
)
def test_fences_panes_and_walls_join_their_kin_and_full_faces(
    middle, block, north, east, south, west, joined
):
    found = middle(block, north=north, east=east, south=south, west=west)
    yes, no = ("low", "none") if block == WALL else ("true", "false")
    assert {side: found[side] for side in STEPS} == {side: yes if side in joined else no for side in STEPS}


def test_a_wall_has_a_post_unless_it_runs_straight_with_nothing_on_it(middle):
    assert middle(WALL, east=WALL, west=STONE)["up"] == "false"
    assert middle(WALL, (50, 5), east=WALL, west=STONE)["up"] == "true"
    assert middle(WALL, east=WALL, north=WALL)["up"] == "true"
    assert middle(WALL)["up"] == "true"


@pytest.mark.parametrize(
    ("block", "fields", "name"),
    [
        ((26, 0), {"color": 11}, "blue_bed[facing=south,occupied=false,part=foot]"),
        ((26, 0), {"color": 99}, "red_bed[facing=south,occupied=false,part=foot]"),
        ((177, 3), {"Base": 1}, "red_wall_banner[facing=south]"),
        ((144, 1), {"SkullType": Tag(BYTE, 4), "Rot": Tag(BYTE, 6)}, "creeper_head[rotation=6]"),
        ((144, 5), {"SkullType": Tag(BYTE, 1)}, "wither_skeleton_wall_skull[facing=east]"),
        ((140, 0), {"Item": "minecraft:red_flower", "Data": 2}, "potted_allium"),
        ((140, 0), {"Item": 31, "Data": 2}, "potted_fern"),
        ((140, 1), {"Item": "minecraft:air"}, "flower_pot"),
        ((140, 0), {"Item": "mod:weed"}, "flower_pot"),
    ],
)
def test_block_entities_give_colours_heads_and_potted_plants(load, block, fields, name):
    model = load(build.legacy({(0, 0, 0): block}, {(0, 0, 0): fields, (5, 5, 5): fields}))
    assert model.names.tolist() == [f"minecraft:{name}"]
