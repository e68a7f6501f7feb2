"""Buildings built in code: each format's layout and traps, and telling the formats apart."""

import concurrent.futures
import itertools
import random
import subprocess
import sys
import tracemalloc
import zlib

import pytest

from tests.support import schematic_files as build
from tests.support import vox_files
from tests.support.schematic_files import CHEST, INTS, Tag, names_by_cell
from voxelecs.formats.loading import describe, is_model_file, load_model
from voxelecs.formats.schematics import grids, indices, legacy, mts

STAIRS = "minecraft:oak_stairs[half=top,facing=north]"
# In a file's own axes, and then as they must come out.
BLOCKS = {(1, 1, 1): "minecraft:stone", (3, 1, 1): STAIRS, (1, 2, 4): "mod:thing[a=1]"}
CELLS = {(0, 0, 1): "mod:thing[a=1]", (0, 3, 0): "minecraft:stone", (2, 3, 0): STAIRS}
MAKERS = {
    "sponge 1": lambda *contents: build.sponge(*contents, version=1),
    "sponge 2": build.sponge,
    "sponge 3": lambda *contents: build.sponge(*contents, version=3),
    "sponge 3 in the root": lambda *contents: build.sponge(*contents, version=3)["Schematic"],
    "litematic": lambda *contents: build.litematic(build.region(*contents)),
    "structure": build.structure,
}


@pytest.fixture
def load(tmp_path):
    return lambda contents: load_model(build.write(tmp_path, contents))


@pytest.mark.parametrize("pack", [build.gzipped, zlib.compress, bytes])
@pytest.mark.parametrize("maker", MAKERS)
def test_every_format_gives_the_same_sorted_cells_in_a_tight_box(load, maker, pack):
    model = load(pack(build.nbt(MAKERS[maker](BLOCKS), "Schematic")))
    assert list(names_by_cell(model).items()) == list(CELLS.items())
    assert (model.lo, model.hi, model.texts) == ((0, 0, 0), (3, 4, 2), None)
    assert model.data_version == (None if maker == "sponge 1" else 2230)


@pytest.mark.parametrize("maker", MAKERS)
def test_all_kinds_of_air_are_empty_and_a_missing_namespace_is_minecraft(load, maker):
    empty = ["air", "minecraft:cave_air", "minecraft:void_air", "structure_void"]
    blocks = {(x, 0, 0): name for x, name in enumerate([*empty, "stone", "minecraft:stone", "mod:air"])}
    model = load(MAKERS[maker](blocks))
    assert model.names.tolist() == ["minecraft:stone", "minecraft:stone", "mod:air"]
    assert len(model.palette.materials) == 2
    nothing = load(MAKERS[maker]({(1, 1, 1): "air"}, {(1, 1, 1): CHEST}))
    assert (len(nothing), nothing.size, nothing.texts) == (0, (0, 0, 0), None)


@pytest.mark.parametrize("maker", ["sponge 2", "litematic", "structure", "legacy", "mts"])
def test_a_building_larger_than_one_piece_matches_a_plain_dict(load, monkeypatch, maker):
    for module in (grids, legacy, mts):
        monkeypatch.setattr(module, "PIECE", 64)
    monkeypatch.setattr(indices, "_FIRST_CELLS", 10)
    rng = random.Random(1)
    places = [at for at in itertools.product(range(9), range(7), range(11)) if rng.random() < 0.7]
    numbers = {at: rng.randrange(256, 600) for at in places}
    blocks = {at: f"legacy:id_{number}[data=0]" for at, number in numbers.items()}
    expected = {(x, 10 - z, y): name for (x, y, z), name in blocks.items()}
    if maker == "mts":
        model = load(build.mts({at: ("a:b", 127, number // 3) for at, number in numbers.items()}))
        expected = {(x, z, y): f"a:b[param2={number // 3}]" for (x, y, z), number in numbers.items()}
    elif maker == "legacy":
        model = load(build.legacy({at: (number, 0) for at, number in numbers.items()}))
    else:
        model = load(MAKERS[maker](blocks))
    assert list(names_by_cell(model).items()) == sorted(expected.items())


def test_a_sponge_palette_may_have_gaps_and_unused_entries(load):
    palette = {"unused@[": 3, "minecraft:air": 200, "stone[]": 70_000}
    data = build.byte_array(build.varints([200, 70_000]))
    model = load(build.sides((2, 1, 1)) | {"Palette": palette, "BlockData": data})
    assert names_by_cell(model) == {(0, 0, 0): "minecraft:stone"}


def test_sponge_sides_are_unsigned(load):
    assert load(build.sponge({(0, 0, 0): "stone", (0, 0, 39_999): "dirt"})).size == (1, 40_000, 1)


def test_sponge_biomes_are_passed_over(load):
    biomes = {"Palette": {"minecraft:plains": 0}, "Data": build.byte_array(bytes(60))}
    root = build.sponge(BLOCKS, version=3)["Schematic"] | {"Biomes": biomes}
    assert names_by_cell(load({"Schematic": root})) == CELLS
    del root["Blocks"]
    assert len(load({"Schematic": root})) == 0
    old = build.sponge(BLOCKS) | {"BiomePalette": biomes["Palette"], "BiomeData": biomes["Data"]}
    assert names_by_cell(load(old)) == CELLS


@pytest.mark.parametrize("version", [2, 3])
def test_a_sponge_file_needs_no_version(tmp_path, version):
    root = build.sponge(BLOCKS, version=version)
    del root.get("Schematic", root)["Version"]
    assert describe(build.write(tmp_path, root))["format"] == f"Sponge schematic, version {version}"


@pytest.mark.parametrize(
    ("corners", "box"),
    [
        ([10, 20, 30, 14, 25, 33], ((10, 20, 30), (14, 25, 33))),
        ([10, 20, 30, 13, 25, 33], ((0, 0, 0), (3, 4, 2))),
        ([2**31 - 9, 0, 0, 2**31 - 1, 9, 9], ((0, 0, 0), (3, 4, 2))),
        ([0, 0, 0, 9, 9], ((0, 0, 0), (3, 4, 2))),
        ([0, 0, 0, 9, 9, 9, 9], ((0, 0, 0), (3, 4, 2))),
    ],
)
def test_a_recorded_box_counts_only_if_it_holds_the_cells(load, corners, box):
    model = load(build.sponge(BLOCKS) | {"Metadata": {"voxelecs:box": Tag(INTS, corners)}})
    assert (model.lo, model.hi) == box


@pytest.mark.parametrize("signs", list(itertools.product((1, -1), repeat=3)))
def test_a_region_of_negative_size_reaches_back_and_is_not_mirrored(load, signs):
    size = [sign * side for sign, side in zip(signs, (4, 3, 5), strict=True)]
    position = [0 if side > 0 else -side - 1 for side in size]
    marker = build.region({(0, 0, 0): "a:marker"}, position=(2, 1, 1))
    model = load(build.litematic(marker, build.region(BLOCKS, {(3, 1, 1): CHEST}, position, size)))
    assert names_by_cell(model) == CELLS | {(1, 3, 0): "a:marker"}
    assert list(model.data) == [(2, 3, 0)]


def test_a_later_region_replaces_blocks_and_their_entities_but_its_air_does_not(load):
    first = build.region({(0, 0, 0): "a:kept", (1, 0, 0): "a:lost"}, {(0, 0, 0): CHEST, (1, 0, 0): CHEST})
    second = build.region({(1, 0, 0): "a:later"}, {(0, 0, 0): {"id": "a:stray"}})
    model = load(build.litematic(first, second, build.region({})))
    assert model.names.tolist() == ["a:kept", "a:later"]
    assert {cell: entity["id"] for cell, entity in model.data.items()} == {(0, 0, 0): "minecraft:chest"}


def test_regions_far_apart_take_no_memory_for_the_space_between(load):
    far = (30_000_000, 300, -30_000_000)
    root = build.litematic(build.region({(0, 0, 0): "a:a"}), build.region({(0, 0, 0): "a:b"}, position=far))
    load(root)
    tracemalloc.start()
    model = load(root)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert names_by_cell(model) == {(0, 0, 0): "a:a", (30_000_000, 30_000_000, 300): "a:b"}
    assert peak < 4 << 20


def test_a_structure_with_several_palettes_uses_the_first(load):
    root = build.structure(BLOCKS)
    root["palettes"] = [root.pop("palette"), [{"Name": "dirt"}] * 3]
    assert names_by_cell(load(root)) == CELLS


def test_a_structures_later_entry_replaces_an_earlier_one_and_entities_are_not_block_entities(load):
    root = build.structure({(0, 0, 0): "a:a", (1, 0, 0): "a:b", (2, 0, 0): "air"}, {(0, 0, 0): CHEST})
    root["blocks"] += [{"pos": [0, 0, 0], "state": 1}, {"pos": [1, 0, 0], "state": 2}]
    model = load(root | {"entities": [{"blockPos": [0, 0, 0], "nbt": {"id": "minecraft:cat"}}]})
    assert (names_by_cell(model), model.texts) == ({(0, 0, 0): "a:b"}, None)


@pytest.mark.parametrize(
    ("version", "placed"),
    [(1, [0, 2, 127, 128, 255]), (2, [2, 127, 128, 255]), (3, [2, 127, 128, 255]), (4, [1, 2, 127, 255])],
)
def test_luanti_nodes_that_can_never_be_placed_are_left_out(load, version, placed):
    nodes = {(x, 1, 0): (f"a:p{param1}", param1, 0) for x, param1 in enumerate((0, 1, 2, 127, 128, 255))}
    model = load(build.mts(nodes | {(0, 0, 0): "ignore"}, version))
    assert model.names.tolist() == [f"a:p{param1}" for param1 in placed]
    assert (model.size[1:], model.data_version) == ((1, 1), None)


def joins(name):
    return "".join(side[0] for side in ("north", "east", "south", "west") if f"{side}=true" in name)


@pytest.mark.parametrize(
    ("node", "north", "east", "south", "west", "expected"),
    [
        ("default:fence_wood", "default:fence_pine", "air", "default:stone", "default:torch", "ns"),
        ("default:fence_wood", "xpanes:pane", "doors:gate_wood_open", "default:leaves", "walls:cobble", "ew"),
        ("walls:cobble", "walls:mossycobble", "default:cobble", "air", "stairs:slab_wood", "ne"),
        ("xpanes:bar", "xpanes:door_steel_bar_a", "walls:cobble", "xpanes:bar_flat", "default:glass", "sw"),
    ],
)
def test_luantis_connected_nodes_join_their_kin_and_full_cubes(
    load, node, north, east, south, west, expected
):
    nodes = {(1, 0, 1): (node, 127, 3), (1, 0, 2): north, (2, 0, 1): east, (1, 0, 0): south, (0, 0, 1): west}
    names = names_by_cell(load(build.mts(nodes | {(0, 0, 0): "a:corner"})))
    assert joins(names[1, 1, 0]) == expected
    assert names[1, 1, 0].count("=") == 5
    assert not any("_flat[" in name for name in names.values())


def test_the_hidden_node_above_a_door_is_told_of_it(load):
    below = [("doors:door_wood_a", 127, 3), "doors:door_steel_b", "default:stone", "doors:trapdoor"]
    nodes = {(x, y, 0): node for x in range(4) for y, node in enumerate((below[x], ("doors:hidden", 127, 2)))}
    assert load(build.mts(nodes)).names.tolist()[1::2] == [
        "doors:hidden[door=door_wood_a,param2=3]",
        "doors:hidden[door=door_steel_b]",
        "doors:hidden[param2=2]",
        "doors:hidden[param2=2]",
    ]


def test_a_vox_file_is_loaded_and_described_too(tmp_path):
    path = build.write(tmp_path, vox_files.vox(vox_files.dot(1), vox_files.dot(2)))
    assert load_model(path, 1).palette.materials[0].slot == 2
    assert describe(path)["frames"] == "2"


def test_describe_counts_blocks_and_lists_a_few_unknown_types(tmp_path):
    unknown = {(x, 0, 0): f"mod:zq{x}" for x in range(7)}
    blocks = unknown | {(0, 1, 0): STAIRS, (1, 1, 0): "oak_stairs", (2, 1, 0): "chest"}
    path = build.write(tmp_path, build.sponge(blocks, {(2, 1, 0): CHEST}))
    assert describe(path) == {
        "format": "Sponge schematic, version 2",
        "data version": "2230",
        "bytes": str(path.stat().st_size),
        "voxels": "10",
        "size": "7 x 1 x 2",
        "box": "(0, 0, 0) to (7, 1, 2)",
        "block types": "9",
        "block states": "10",
        "block entities": "1",
        "unknown types": "7 (mod:zq0, mod:zq1, mod:zq2, mod:zq3, mod:zq4, ...)",
    }


def test_files_are_recognised_by_their_first_bytes(tmp_path):
    plain = build.nbt(build.sponge(BLOCKS))
    ours = [plain, zlib.compress(plain), build.gzipped(plain), build.mts(BLOCKS), vox_files.rich_scene()]
    others = [b"", b"\n\nv 0 0 0\n", b"x^2 + y^2", b"hb text", build.gzipped(b"a text"), b"PK\x03\x04"]
    assert all(is_model_file(build.write(tmp_path, data, "a.obj")) for data in ours)
    assert not any(is_model_file(build.write(tmp_path, data, "a.schem")) for data in others)
    assert not is_model_file(tmp_path)
    assert not is_model_file(tmp_path / "none.schem")


@pytest.mark.parametrize(
    "contents", [build.sponge(BLOCKS), build.mts({(0, 0, 0): "a:b"})], ids=["nbt", "mts"]
)
def test_progress_rises_to_one_on_any_thread(tmp_path, contents):
    fractions = []
    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        assert len(
            pool.submit(load_model, build.write(tmp_path, contents), progress=fractions.append).result()
        )
    assert fractions == sorted(fractions)
    assert 0 < fractions[0] < fractions[-1] == 1


def test_bad_arguments_and_missing_files_are_not_format_errors(tmp_path):
    with pytest.raises(FileNotFoundError):
        load_model(tmp_path / "none.schem")
    with pytest.raises(ValueError, match="frame"):
        load_model(tmp_path / "none.schem", -1)
    with pytest.raises(TypeError, match="progress"):
        load_model(tmp_path / "none.schem", progress=True)
    with pytest.raises(TypeError, match="path"):
        load_model(0)


def test_files_that_are_not_nbt_import_none_of_its_kernels(tmp_path):
    paths = build.write(tmp_path, vox_files.rich_scene(), "a"), build.write(tmp_path, build.mts({}), "b")
    program = (
        "import sys; from voxelecs.formats.loading import load_model; list(map(load_model, sys.argv[1:]));"
        "sys.exit('voxelecs.formats.schematics.kernels' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", program, *paths], check=False).returncode == 0


def test_a_mods_node_is_read_by_luantis_rules_even_with_no_param2(load):
    nodes = ["homely:door_oak_a", "homely:marble", "stairs:stair_wood", "door"]
    model = load(build.mts({(2 * x, 0, 0): node for x, node in enumerate(nodes)}))
    assert model.names.tolist() == ["homely:door_oak_a[param2=0]", *nodes[1:3], "luanti:door[param2=0]"]
    assert model.turned(3).names[0] == "homely:door_oak_a[param2=1]"
