"""Imported blocks in a world, with the other features, and on their way out again."""

import numpy as np
import pytest
from PIL import Image

from tests.support.block_updates import rules_world, run, run_until_asleep
from tests.support.buildings import DOOR, HUT, STAIRS, building, named_cells, with_sorted_properties
from tests.support.debris import Yard
from tests.support.network import Game, assert_equal, name_at
from voxelecs import (
    Blocks,
    EditRecord,
    Model,
    Structure,
    Terrain,
    block_icon,
    block_node,
    export_model,
    export_voxels,
    load_model,
    model_node,
    tick,
)
from voxelecs.blocks.imported.adding import ids_of
from voxelecs.features.debris.contents import contents_at
from voxelecs.features.debris.turning import turned

BOX = (0, 0, 0), (3, 2, 2)


@pytest.fixture
def world(make_world):
    world = make_world()
    world.paste(building(), (0, 0, 0))
    return world


def test_a_paste_keeps_every_cell_and_name(world):
    assert named_cells(world.copy(*BOX)) == named_cells(building())
    stairs = world[1, 0, 0]
    assert world.blocks.type_of(stairs) == "minecraft:oak_stairs"
    assert world.blocks.properties(stairs) == {
        "facing": "north",
        "half": "top",
        "shape": "straight",
        "waterlogged": False,
    }
    assert world.blocks[STAIRS] == world.blocks["minecraft:oak_stairs"] == stairs
    assert (
        world.blocks.matching("minecraft:birch_door")
        == world.blocks.variants(world[2, 0, 0])
        == list(world[2, 0, 0:2])
    )
    assert world.blocks.matching("minecraft:birch_door[half=upper]") == [world[2, 0, 1]]


def test_an_unknown_block_is_plain_and_is_reported_once(make_world, caplog):
    world = make_world()
    for turns in range(3):
        world.paste(building(HUT | {(5, 0, 0): f"gadgets:sprocket[teeth={turns}]"}), (0, 0, 9), turns=turns)
    assert [record.getMessage().split(": ")[1] for record in caplog.records] == ["gadgets:sprocket"]
    assert world.blocks.definition("gadgets:sprocket").kind == "opaque"


def test_a_mapped_block_is_not_reported(make_world, caplog):
    make_world().paste(building(), (0, 0, 0), mapping={"gadgets:sprocket": "brick"})
    assert not caplog.records


@pytest.mark.parametrize(("turns", "mirror"), [(0, None), (1, None), (2, "x"), (3, "y"), (0, "z")])
def test_every_way_out_gives_the_turned_names(make_world, tmp_path, turns, mirror):
    world, path, wanted = make_world(), tmp_path / "hut.schem", building().oriented(turns, mirror)
    world.paste(building(), (-5, 3, 7), turns=turns, mirror=mirror)
    hi = np.add((-5, 3, 7), wanted.size)
    ids = world[-5 : hi[0], 3 : hi[1], 7 : hi[2]]
    for export in (
        lambda: export_model(path, wanted),
        lambda: world.export(path, (-5, 3, 7), hi),
        lambda: export_voxels(path, ids, world.blocks),
    ):
        export()
        assert named_cells(load_model(path)) == named_cells(wanted)


def test_a_turn_adds_only_the_states_that_it_uses():
    blocks = Blocks.default()
    before = len(blocks)
    assert STAIRS.replace("north", "west") in building().turned().names
    building().turned().to_array(blocks)
    assert len(blocks) == before + len(HUT)


def test_block_entities_go_out_and_a_games_own_data_does_not(world, tmp_path):
    world.data[0, 1, 0], world.data[0, 0, 0] = {"id": "minecraft:chest", "Lock": "key"}, [1, 2]
    world.export(tmp_path / "hut.schem", *BOX)
    assert load_model(tmp_path / "hut.schem").data == {(0, 1, 0): {"id": "minecraft:chest", "Lock": "key"}}


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("grass", "grass_block"),
        ("smooth_sand", "sand"),
        ("water_7", "water[level=1]"),
        ("stairs@90", "oak_stairs[facing=west,half=bottom,shape=straight,waterlogged=false]"),
        ("plank_slab[half=top,water=8]", "oak_slab[type=top,waterlogged=true]"),
        ("trunk[axis=y]", "oak_log[axis=z]"),
        ("torch[facing=up]", "torch"),
        ("leaves", "oak_leaves[persistent=true]"),
    ],
)
def test_our_blocks_go_out_as_the_nearest(tmp_path, ours, theirs):
    blocks = Blocks.default()
    export_voxels(
        tmp_path / "one.schem", [[[blocks.ensure(ours.partition("[")[0]) and blocks[ours]]]], blocks
    )
    assert list(load_model(tmp_path / "one.schem").names) == [f"minecraft:{theirs}"]


@pytest.mark.parametrize(
    "kind", ["plank_stairs", "door", "trapdoor", "gate", "fence", "pane", "ladder", "torch", "chest"]
)
def test_a_stock_block_goes_out_with_its_shape_and_maps_back(tmp_path, kind):
    blocks = Blocks.default()
    states = [
        each
        for each in blocks.variants(blocks.ensure(kind))
        if blocks.properties(each).get("water", 0) in (0, 8)
    ]
    states = [
        each for each in states if blocks.properties(each).get("facing") != "down"
    ]  # Minecraft has none
    export_voxels(tmp_path / "row.schem", np.reshape(states, (-1, 1, 1)), blocks)
    model = load_model(tmp_path / "row.schem")
    for ours, theirs in zip(states, model.to_array(blocks).ravel(), strict=True):
        assert blocks.definition(theirs).shape == blocks.definition(ours).shape, blocks.name(ours)
    back = model.to_array(blocks, mapping=lambda material: kind).ravel().tolist()
    assert [blocks.definition(each).shape for each in back] == [
        blocks.definition(each).shape for each in states
    ]


def test_colours_and_a_games_own_blocks_go_out_by_colour(tmp_path):
    colors = [(160, 40, 35, 255), (50, 55, 160, 128), (250, 200, 120, 255)]
    export_model(tmp_path / "a.schem", Model([(0, 0, 0), (1, 0, 0), (2, 0, 0)], colors, glow=[0, 0, 9]))
    wanted = ["minecraft:red_concrete", "minecraft:blue_stained_glass", "minecraft:glowstone"]
    assert list(load_model(tmp_path / "a.schem").names) == wanted
    blocks = Blocks()
    export_voxels(tmp_path / "a.schem", [[[blocks.add("ruby", color="#a02823")]]], blocks)
    assert list(load_model(tmp_path / "a.schem").names) == wanted[:1]


def test_a_mapping_keeps_how_a_block_lies(make_world):
    world = make_world()
    for name in ("door", "trunk", "chest"):
        world.blocks.ensure(name)
    mapping = {
        "oak_stairs": "stairs",
        "minecraft:birch_door": "door",
        "minecraft:oak_log[axis=x]": "trunk",
        "minecraft:water": "water",
        "chest": "chest[facing=north]",
        "stone": "air",
    }
    world.paste(building(), (0, 0, 0), mapping=mapping)
    assert name_at(world, 1, 0, 0) == "stairs@+x+y-z"
    assert name_at(world, 2, 0, 1) == "door[facing=west,hinge=left,open=false,part=upper]"
    assert name_at(world, 0, 1, 0) == "chest[facing=north,water=8]"
    assert [name_at(world, *at) for at in ((1, 0, 1), (2, 1, 0), (0, 0, 0))] == [
        "trunk[axis=x]",
        "water_6",
        "air",
    ]
    world.paste(building(), (10, 0, 0), turns=1, mapping=mapping)
    assert name_at(world, 11, 2, 1) == "door[facing=south,hinge=left,open=false,part=upper]"


def test_replace_keeps_how_a_block_lies(world):
    world.blocks.ensure("plank_stairs")
    world.edit.replace(*BOX, "minecraft:oak_stairs", "plank_stairs")
    assert name_at(world, 1, 0, 0) == "plank_stairs[corner=straight,facing=south,half=top,water=0]"


def test_a_games_own_block_of_that_name_is_used(make_world):
    world = make_world()
    own = world.blocks.add("minecraft:oak_log", color="red", orientation="axis")
    world.paste(building(), (0, 0, 0))
    assert world[1, 0, 1] == world.blocks.state(own, axis="x")
    with pytest.raises(ValueError, match="already a block"):
        world.blocks.add("minecraft:oak_stairs")


def test_a_door_opens_as_one_and_keeps_its_data(world):
    world.data[2, 0, 0] = "locked"
    world.set_state((2, 0, 1), open=True)
    assert [name_at(world, 2, 0, z) for z in (0, 1)] == [
        DOOR.format(half).replace("open=false", "open=true") for half in ("lower", "upper")
    ]
    assert world.data[2, 0, 0] == "locked"
    for bad, cause in (
        ({"ajar": True}, "no property 'ajar'"),
        ({"open": 3}, "like True"),
        ({"facing": "in"}, "one of"),
    ):
        with pytest.raises(ValueError, match=cause):
            world.set_state((2, 0, 0), **bad)


def test_a_save_opens_with_no_help_from_the_game(make_world, tmp_path, caplog):
    with make_world(path=tmp_path / "a.db") as world:
        world.paste(building(), (0, 0, 0), turns=1)
        world.paste(building(), (5000, 0, 0))  # not loaded
        world[9, 9, 9] = world.blocks.add("minecraft:dirt", color="red")
        shape = world.blocks.definition(world[1, 1, 0]).shape
    caplog.clear()
    with make_world(path=tmp_path / "a.db") as world:
        assert named_cells(world.copy((0, 0, 0), (2, 3, 2))) == named_cells(building().turned())
        assert named_cells(world.copy((5000, 0, 0), (5003, 2, 2))) == named_cells(building())
        assert world.blocks.definition(world[1, 1, 0]).shape == shape
        assert world.blocks.is_placeholder(world[9, 9, 9])  # the game's own, which it may yet add
    assert not caplog.records


def test_a_record_brings_its_imported_blocks(make_world):
    first, second, records = make_world(), make_world(), []
    first.on_edit.connect(records.append)
    first.paste(building(), (0, 0, 0))
    tick(0)
    second.apply(EditRecord.from_bytes(records[0].to_bytes()))
    assert named_cells(second.copy(*BOX)) == named_cells(building())
    first[0, 0, 0] = first.blocks.add("minecraft:dirt", color="red")
    tick(0)
    with pytest.raises(ValueError, match="no block named 'minecraft:dirt'"):
        second.apply(EditRecord.from_bytes(records[1].to_bytes()))


def test_clients_see_turn_and_open_imported_blocks_but_cannot_invent_them(tmp_path):
    game = Game()
    Image.new("RGB", (4, 4), "red").save(tmp_path / "birch_door_top.png")
    game.world.blocks.use_textures(tmp_path)
    game.world.paste(building(), (0, 0, 0))
    client = game.join()
    client.world.set_state((2, 0, 0), open=True)
    client.world.paste(client.world.copy(*BOX), (5, 5, 0), turns=1)
    game.settle(client)
    assert not client.refusals
    assert_equal(client.world, game.world)
    assert game.world.blocks.properties(game.world[2, 0, 1])["open"]
    assert client.world.blocks.image(client.world[2, 0, 1]).shape == (4, 4, 4)
    assert client.world.blocks.definition(client.world[0, 1, 0]).liquid == client.world.blocks["water"]
    count = len(game.world.blocks)
    for name in ("minecraft:oak_stairs[facing=north]", "minecraft:gold_block", "gadgets:sprocket[teeth=13]"):
        client.world[3, 3, 3] = ids_of(client.world.blocks.catalog, [name])[0]
        game.settle(client)
    assert (len(client.refusals), len(game.world.blocks), game.errors) == (3, count, [])


def test_flowing_water_leaves_a_building_as_it_is():
    world = rules_world()
    world.rules.spreading("water")
    world.paste(building(), (0, 0, 0))
    world.paste(building({(0, 0, 0): "minecraft:oak_sign", (0, 1, 0): "minecraft:poppy"}), (-2, 0, 0))
    world[-1, 0, 0] = "water"
    run_until_asleep(world)
    assert [name_at(world, -2, y, 0)[:5] for y in (0, 1)] == ["minec", "water"]
    assert named_cells(world.copy(*BOX)).items() >= named_cells(building()).items()


def test_a_rule_on_a_type_covers_the_states_that_come_later():
    world, gone = rules_world(), []
    world.blocks.ensure("minecraft:oak_stairs")
    world.rules.on_removed("minecraft:oak_stairs", lambda x, y, z, old, data: gone.append((x, y, z)))
    world.paste(building(), (0, 0, 0))
    run(world, 2)
    world[1, 0, 0] = "air"
    run(world, 2)
    assert gone == [(1, 0, 0)]


def test_a_path_leads_through_an_imported_door(make_world):
    world = make_world()
    world[2, -12:12, 0:4] = "stone"
    world.paste(
        building({(0, 0, z): DOOR.format(half) for z, half in enumerate(("lower", "upper"))}), (2, 0, 0)
    )
    world.ready((-16, -16, -16), (16, 16, 16), meshes=False).result()
    assert (
        len(world.query.find_path((0, 0, 0), (4, 0, 0), width=0.6, doors="minecraft:birch_door").result())
        == 5
    )


def test_a_piece_takes_its_wall_torch_along_and_leaves_its_water(make_world):
    world = make_world()
    world[0, 0, 0:4] = "stone"
    torch, slab = "minecraft:wall_torch[facing=east]", "minecraft:oak_slab[type=bottom,waterlogged=true]"
    world.paste(building({(0, 0, 0): torch, (-1, 0, 1): slab}), (0, 0, 3))
    world.ready((-32, -32, -16), (32, 32, 32)).result()
    assert not world.query.islands((-8, -8, -2), (8, 8, 9))
    yard = Yard(world)
    world[0, 0, 1] = "air"
    piece = yard.drop()
    assert {torch, slab.replace("true", "false")} <= set(yard.debris.model_of(piece).names)
    assert name_at(world, 0, 0, 4) == "water"


def test_nodes_and_icons_need_no_registry_and_change_none():
    blocks = Blocks.default()
    fence = blocks.ensure(
        "minecraft:oak_fence[east=false,north=false,south=false,waterlogged=true,west=false]"
    )
    count = len(blocks)
    assert block_icon(fence, blocks)[..., 3].any()
    assert block_icon("minecraft:oak_stairs[facing=east]")[..., 3].any()
    assert (
        model_node(building(), blocks).get_tight_bounds()[1]
        == model_node(building()).get_tight_bounds()[1]
        == (3, 2, 2)
    )
    assert len(blocks) == count


def test_redefine_changes_every_state_of_a_type(world):
    world.blocks.redefine("minecraft:birch_door", light=5)
    assert [world.blocks.definition(each).light for each in world[2, 0, 0:2]] == [(5, 5, 5)] * 2


def test_too_many_states_add_none():
    blocks = Blocks.default()
    many = building({(x, 0, 0): f"mod:counter[n={x}]" for x in range(65500)})
    with pytest.raises(ValueError, match="65,500 new blocks"):
        many.to_array(blocks)
    assert len(blocks) == len(Blocks.default())


def test_a_folder_of_pictures(world, tmp_path):
    def picture(name, color, size=(8, 8)):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        Image.new("RGB", size, color).save(tmp_path / name)

    def colour(name, face=3):
        (block,) = ids_of(world.blocks.catalog, [with_sorted_properties(name)])
        return tuple(world.blocks.tables.color[block, face, :3].tolist())

    for name, color in {
        "block/oak_planks.png": (10, 20, 30),
        "block/stone_bricks.png": (11, 21, 31),
        "block/oak_log.png": (1, 2, 3),
        "block/oak_log_top.png": (4, 5, 6),
        "block/Stone.PNG": (7, 8, 9),
        "item/stone.png": (0, 0, 0),
        "block/birch_door_top.png": (40, 50, 60),
        "block/oak_leaves.png": (200, 200, 200),
        "default_tree.png": (70, 80, 90),
        "sprocket.png": (90, 80, 70),
    }.items():
        picture(name, color)
    picture("block/water_still.png", (0, 0, 200), (8, 32))
    world.blocks.use_textures(tmp_path)
    assert (colour(STAIRS), colour("minecraft:stone_brick_slab")) == ((10, 20, 30), (11, 21, 31))
    assert [colour("minecraft:oak_log[axis=x]", face) for face in (0, 4)] == [(4, 5, 6), (1, 2, 3)]
    assert (colour("minecraft:stone"), colour(DOOR.format("upper"))) == ((7, 8, 9), (40, 50, 60))
    assert (colour("default:tree[param2=12]"), colour("gadgets:sprocket[teeth=12]")) == (
        (70, 80, 90),
        (90, 80, 70),
    )
    red, green, blue = colour("minecraft:oak_leaves")
    assert green > red > blue
    assert world.blocks.image("minecraft:water").shape == (8, 8, 4)
    assert world.blocks.image("stone").shape == (16, 16, 4)


def test_a_bad_folder_or_picture_changes_nothing(world, tmp_path):
    revision = world.blocks.revision
    for cause in ("is not a folder", "has no PNG", r"oak_planks\.png"):
        with pytest.raises(ValueError, match=cause):
            world.blocks.use_textures(tmp_path / "pack")
        if (tmp_path / "pack").exists():
            (tmp_path / "pack" / "oak_planks.png").write_bytes(b"\x89PNG")
        (tmp_path / "pack").mkdir(exist_ok=True)
    assert world.blocks.revision == revision


def test_names_that_were_read_before_a_turn_still_turn():
    model = building()
    assert STAIRS in model.names
    assert STAIRS.replace("north", "west") in model.turned().names


def test_properties_that_a_name_leaves_out_have_their_defaults(world):
    bare = building({(0, 0, 0): "minecraft:stone_stairs", (1, 0, 0): "minecraft:oak_fence"})
    assert list(bare.turned(2).names) == ["minecraft:stone_stairs[facing=south]", "minecraft:oak_fence"]
    door = world.blocks.ensure("minecraft:iron_door[facing=west]")
    assert world.blocks.properties(door) == {
        "facing": "west",
        "half": "lower",
        "hinge": "left",
        "open": False,
    }
    world.blocks.ensure("minecraft:spruce_stairs")
    world.edit.replace(*BOX, "minecraft:oak_stairs", "minecraft:spruce_stairs")
    assert name_at(world, 1, 0, 0) == with_sorted_properties(STAIRS.replace("oak", "spruce"))


@pytest.mark.parametrize(
    "name", ["stone@90", "oak_stairs[facing=sideways]", "oak_stairs[half=a b]", "sprocket"]
)
def test_ensure_refuses_what_is_no_minecraft_block(name):
    with pytest.raises(ValueError, match=r"not of the form|must be one of|no block named"):
        Blocks().ensure(f"minecraft:{name}")


def test_a_double_slab_is_not_mapped_to_half_a_block():
    blocks, double = Blocks.default(), "minecraft:oak_slab[type=double]"
    ids = building({(0, 0, 0): double, (1, 0, 0): "minecraft:oak_slab[type=bottom]"}).to_array(
        blocks, mapping={"oak_slab": "slab"}
    )
    assert list(map(blocks.name, ids.ravel())) == [double, "slab"]


def test_a_games_own_blocks_go_out_by_their_names_only_where_those_fit(tmp_path):
    blocks = Blocks()
    log = blocks.state(blocks.add("minecraft:oak_log", orientation="axis"), axis="x")
    export_voxels(tmp_path / "a.schem", [[[log, blocks.add("wall", color="#a02823")]]], blocks)
    assert list(load_model(tmp_path / "a.schem").names) == [
        "minecraft:oak_log[axis=x]",
        "minecraft:red_concrete",
    ]


def test_a_record_reaches_a_game_that_has_its_own_block_of_a_name(make_world):
    first, second, records = make_world(), make_world(), []
    second.blocks.add("minecraft:oak_stairs", shape="stairs", orientation="facing4")
    first.on_edit.connect(records.append)
    first.paste(building(), (0, 0, 0))
    tick(0)
    second.apply(records[0])
    assert name_at(second, 1, 0, 0) == "minecraft:oak_stairs[facing=south]"


def test_pictures_leave_a_redefinition_as_it_is(world, tmp_path):
    Image.new("RGB", (4, 4), "red").save(tmp_path / "stone.png")
    world.blocks.redefine("minecraft:stone", light=5)
    world.blocks.use_textures(tmp_path)
    assert (world.blocks.definition("minecraft:stone").light, len(world.blocks.image("minecraft:stone"))) == (
        (5, 5, 5),
        4,
    )


def test_an_edit_brings_only_so_many_new_states():
    game = Game()
    row = building({(x % 10, x // 10, 0): f"minecraft:ladder[facing=north,n={x}]" for x in range(70)})
    game.world.paste(row, (0, 0, 0))
    client, count = game.join(), len(game.world.blocks)
    client.world.paste(row, (0, 0, 2), turns=1)
    game.settle(client)
    assert "70 imported states" in str(client.refusals)
    assert len(game.world.blocks) == count


def test_a_log_that_lands_on_its_side_lies_down():
    blocks = Blocks.default()
    log = blocks.ensure("minecraft:oak_log")
    contents = contents_at(np.zeros((1, 3), np.int32), np.array([log], np.uint16), {}, None)
    about_y = np.array([(0, 0, -1), (0, 1, 0), (1, 0, 0)], float)
    assert blocks.name(turned(contents, about_y, blocks).ids[0]) == "minecraft:oak_log[axis=x]"


def test_a_structure_of_names_opens_whatever_the_ids(make_world, tmp_path):
    def land(more):
        blocks = Blocks.default()
        for number in range(more):
            blocks.add(f"own_{number}")
        ids = building().to_array(blocks)
        huts = Structure(np.array(list(blocks))[ids], 1.0, max_slope=9, height=(-999, 999))
        with make_world(Terrain(structures=[huts]), blocks=blocks, seed=1, path=tmp_path / "a.db") as world:
            return np.array(list(blocks))[world[0:32, 0:32, -40:80]]

    first = land(0)
    assert {"minecraft:oak_log[axis=x]", "minecraft:oak_log[axis=z]"} <= set(first.ravel().tolist())
    assert np.array_equal(first, land(3))


def test_a_block_that_is_mapped_to_air_leaves_no_data(make_world):
    world, model = make_world(), building()
    model.texts = {(0, 1, 0): '{"id":"minecraft:chest"}', (0, 0, 0): "1"}
    world.paste(model, (0, 0, 0), mapping={"chest": "air"})
    assert world.data.within(*BOX) == {(0, 0, 0): 1}


def test_a_door_is_whole_as_an_item_and_one_that_cannot_open_is_refused(world):
    lo, hi = block_node(world[2, 0, 1], world.blocks).get_tight_bounds()
    assert hi.z - lo.z == 2
    with pytest.raises(ValueError, match="no property 'open'"):
        world.query.find_path((0, 0, 5), (1, 0, 5), doors="default:tree")


def test_a_world_keeps_the_version_of_a_files_block_entities(make_world, tmp_path):
    world, model, path = make_world(), building(), tmp_path / "hut.schem"
    model.texts, model.data_version = {(0, 1, 0): '{"id":"minecraft:chest"}'}, 3700
    export_model(path, model)
    world.paste(load_model(path), (0, 0, 0))
    world.export(path, *BOX)
    assert load_model(path).data_version == 3700
    assert load_model(path).data == {(0, 1, 0): {"id": "minecraft:chest", "nbt_version": 3700}}
