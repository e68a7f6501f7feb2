import subprocess
import sys

import numba
import numpy as np
import pytest

from voxelecs.blocks import tables as t
from voxelecs.blocks.registry import Blocks, checked_ids
from voxelecs.blocks.shapes import Shape
from voxelecs.blocks.stock import DEFAULT_NAMES


def test_a_new_registry_holds_air_alone():
    blocks = Blocks()
    assert (list(blocks), len(blocks), blocks["air"], blocks.name(0)) == (["air"], 1, 0, "air")
    assert (blocks.tables.kind[0], blocks.tables.flags[0]) == (t.AIR, 0)


def test_the_first_ten_stock_ids_are_fixed():
    first = ["stone", "dirt", "grass", "sand", "snow", "log", "leaves", "glass", "water", "lamp"]
    assert list(Blocks.default())[1:11] == first


def test_default_registries_are_independent():
    one, other = Blocks.default(), Blocks.default()
    added = one.add("ruby", color=(1, 0, 0), texture=np.ones((2, 2)), shape=Shape.slab(0.25))
    assert "ruby" in one
    assert added in one
    assert "ruby" not in other
    assert other.tables.kind[added] == t.OPAQUE
    assert len(other.textures.images) == len(one.textures.images) - 1
    assert len(other.tables.cover) == len(one.tables.cover) - 1


@pytest.mark.parametrize(
    ("name", "kind", "flags"),
    [
        ("stone", t.OPAQUE, t.IS_OPAQUE | t.IS_SOLID),
        ("lamp", t.OPAQUE, t.IS_OPAQUE | t.IS_SOLID | t.EMITS),
        ("leaves", t.FOLIAGE, t.IS_SOLID | t.SWAYS),
        ("glass", t.TRANSPARENT, t.IS_SOLID),
        ("water", t.LIQUID, t.IS_LIQUID),
        ("stairs@90", t.MODEL, t.IS_SOLID | t.FILTERS_LIGHT),
        ("tall_grass", t.MODEL, t.SWAYS),
    ],
)
def test_the_tables_describe_each_kind(name, kind, flags):
    blocks = Blocks.default()
    assert blocks.tables.kind[blocks[name]] == kind
    assert blocks.tables.flags[blocks[name]] == flags | t.IS_VISIBLE


def test_the_tables_have_the_type_that_kernels_declare():
    assert numba.typeof(Blocks.default().tables) == t.TABLES_TYPE == numba.typeof(Blocks().tables)


def test_an_unregistered_id_is_an_opaque_magenta_cube():
    tables = Blocks().tables
    assert (tables.kind[65535], tables.shape[65535]) == (t.OPAQUE, 0)
    assert tables.color[65535].tolist() == [[255, 0, 255, 255]] * 6


def test_shallow_water_rises_to_full_water_in_one_family():
    blocks = Blocks.default()
    ids = [blocks[f"water_{level}"] for level in range(1, 8)] + [blocks["water"]]
    assert blocks.tables.height[ids].tolist() == list(range(28, 225, 28))
    assert set(blocks.tables.family[ids]) == {blocks["water"]}


def test_a_transparent_colour_without_alpha_is_seen_through():
    blocks = Blocks()
    tinted = blocks.add("tinted", color=(1, 0, 0), kind="transparent")
    assert 0 < blocks.tables.color[tinted, 0, 3] < 255


def test_an_unknown_name_suggests_near_ones():
    with pytest.raises(ValueError, match=r"fill: .*'stoen'.*'stone'"):
        Blocks.default().id_of("stoen", "fill")


@pytest.mark.parametrize(
    ("block", "error"),
    [(-1, ValueError), (1, ValueError), (0.0, TypeError), (False, TypeError), (None, TypeError)],
)
def test_a_bad_id_is_refused(block, error):
    with pytest.raises(error, match="block"):
        Blocks().id_of(block)


def test_an_array_of_ids_is_checked_before_it_is_narrowed():
    blocks = Blocks.default()
    assert checked_ids(blocks, [[1, 2]]).dtype == np.uint16
    for bad in ([65537], [-65535], [len(blocks)]):
        with pytest.raises(ValueError, match="no block"):
            checked_ids(blocks, np.array(bad))
    with pytest.raises(TypeError, match="integer"):
        checked_ids(blocks, np.ones(3))


@pytest.mark.parametrize(
    ("arguments", "error", "named"),
    [
        ({"name": "stone"}, ValueError, "already"),
        ({"name": ""}, ValueError, "name"),
        ({"name": 3}, TypeError, "name"),
        ({"color": (255, 0, 0)}, ValueError, "color"),
        ({"color": (0.1, float("nan"), 0.1)}, ValueError, "color"),
        ({"color": (1, 1)}, ValueError, "color"),
        ({"color": 0.5}, TypeError, "color"),
        ({"kind": "air"}, ValueError, "kind"),
        ({"light": (16, 0, 0)}, ValueError, "light"),
        ({"light": (0.5, 0, 0)}, TypeError, "light"),
        ({"light": 1.5}, TypeError, "light"),
        ({"shape": "dome"}, ValueError, "shape"),
        ({"shape": "slab", "kind": "liquid"}, ValueError, "shape"),
        ({"sway": True}, ValueError, "sway"),
        ({"solid": "no"}, TypeError, "solid"),
        ({"height": 0.5}, ValueError, "height"),
        ({"height": 0, "kind": "liquid"}, ValueError, "height"),
        ({"family": "wine", "kind": "liquid"}, ValueError, "family"),
        ({"family": "stone", "kind": "liquid"}, ValueError, "family"),
        ({"texture": 7}, TypeError, "texture"),
        ({"texture": "nowhere.png"}, ValueError, "nowhere.png.*model path"),
        ({"color": (255, 0, 0)}, ValueError, "color.*divide bytes by 255"),
        ({"color": "reddish"}, ValueError, "color.*reddish"),
        ({"light": 16}, ValueError, "light"),
        ({"light": True}, TypeError, "light"),
        ({"light": (1.0, 0.5, 0.2)}, TypeError, "light.*0 to 15"),
    ],
)
def test_a_bad_argument_is_named_and_adds_nothing(arguments, error, named):
    blocks = Blocks.default()
    before = len(blocks), blocks.revision, len(blocks.textures.images)
    with pytest.raises(error, match=named):
        blocks.add(**{"name": "new", **arguments})
    assert (len(blocks), blocks.revision, len(blocks.textures.images)) == before


def test_every_id_can_be_used_and_no_more():
    blocks = Blocks()
    for index in range(1, 65534):
        blocks.placeholder(str(index))
    with pytest.raises(ValueError, match="65,535"):
        blocks.add("steps", shape="stairs")  # needs four
    assert blocks.add("last_but_one") == 65534
    assert blocks.add("last", color=(0, 1, 0)) == 65535
    assert blocks.tables.color[65535, 0].tolist() == [0, 255, 0, 255]
    with pytest.raises(ValueError, match="65,535"):
        blocks.add("one_more")
    assert blocks.add("7", color=(1, 1, 1)) == 7


def test_ensure_adds_a_stock_block_once_and_keeps_the_games_own():
    blocks = Blocks()
    own = blocks.add("stone", color=(1, 0, 0))
    assert blocks.ensure("stone") == own
    assert blocks.ensure("water_3") == blocks.ensure("water_3")
    assert blocks.name(blocks.ensure("stairs@180")) == "stairs@180"
    assert list(blocks)[1:5] == ["stone", "water", "water_3", "stairs"]
    with pytest.raises(ValueError, match="unobtainium"):
        blocks.ensure("unobtainium")


def test_shallow_water_can_be_ensured_beside_a_games_solid_water():
    blocks = Blocks()
    blocks.add("water", color=(0, 0, 1))
    assert blocks.definition(blocks.ensure("water_3")).kind == "liquid"


@pytest.mark.parametrize("name", DEFAULT_NAMES)
def test_a_stock_block_looks_the_same_when_added_alone(name):
    alone, full = Blocks(), Blocks.default()
    block = alone.ensure(name)
    assert (alone.tables.color[block] == full.tables.color[full[name]]).all()


def test_adding_a_placeholders_name_takes_its_id_and_leaves_old_tables_alone():
    blocks = Blocks()
    saved = blocks.placeholder("window")
    held_by_a_job = blocks.tables
    assert blocks.is_placeholder("window")
    assert blocks.add("window", kind="transparent") == saved
    assert not blocks.is_placeholder("window")
    assert blocks.redefinitions == 1
    assert (held_by_a_job.kind[saved], blocks.tables.kind[saved]) == (t.OPAQUE, t.TRANSPARENT)


def test_old_tables_never_name_a_shape_that_they_lack():
    blocks = Blocks()
    held_by_a_job = blocks.tables
    blocks.add("steps", shape="stairs")
    assert held_by_a_job.shape.max() < len(held_by_a_job.cover)
    assert blocks.tables.shape.max() == 4


def test_blocks_do_not_import_panda3d_or_pillow():
    code = (
        "import sys; from voxelecs.blocks.registry import Blocks; Blocks.default();"
        "assert not {'panda3d', 'PIL'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_colour_may_be_css_and_a_light_one_level():
    blocks = Blocks()
    lamp = blocks.definition(blocks.add("lamp", color="#ff0033", light=np.uint8(12)))
    assert (lamp.color, lamp.light) == ((1, 0, 0.2, 1), (12, 12, 12))
    assert blocks.definition(blocks.add("pane", color="lime", kind="transparent")).color == (0, 1, 0, 0.5)


def test_a_mirror_names_its_axis_as_a_model_does():
    blocks = Blocks.default()
    mirrored = [blocks.name(blocks.mirrored("stairs", axis)) for axis in "xyz"]
    assert mirrored == ["stairs", "stairs@180", "stairs@+x+y-z"]
    with pytest.raises(ValueError, match="axis"):
        blocks.mirrored("stairs", "w")
