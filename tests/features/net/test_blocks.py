"""A registry, sent from a server to a client."""

import contextlib
import copy
import logging
import math
import random
import zlib

import msgspec
import numpy as np
import pytest

from voxelecs import Animation, Blocks, RandomTexture, Shape, Terrain, mesh_voxels
from voxelecs.blocks import stock
from voxelecs.features.net.blocks import limits
from voxelecs.features.net.blocks import messages as m
from voxelecs.features.net.blocks.receiver import BlockReceiver, new_registry
from voxelecs.features.net.blocks.sender import BlockLog
from voxelecs.features.net.wire import ProtocolError
from voxelecs.formats.materials import color_block

decode = msgspec.msgpack.Decoder(m.BlockMessage).decode
POST, ARM = [((0.4, 0.4, 0), (0.6, 0.6, 1))], [((0.45, 0.6, 0.3), (0.55, 1, 0.8))]


def picture(seed, height=4, width=4):
    return np.random.default_rng(seed).integers(0, 256, (height, width, 4), np.uint8)


def use_every_feature(blocks):
    """Changes a registry, and yields after each change."""
    yield blocks.placeholder("late")
    yield blocks.placeholder("never")
    for name in ("oven[facing=east,lit=true]", "oven[facing=east,gone=1,lit=true]", "oven[lit=true]@+x+y-z"):
        yield blocks.catalog.saved_id(name, True)
    yield blocks.add(
        "rock", texture=[picture(1), picture(2), picture(3, 2, 8)], variation=0.3, resistance=math.inf
    )
    yield blocks.add("tinted", texture=picture(1), color="teal", friction=0.1, speed=np.float32(1.7))
    yield blocks.add(
        "oil", kind="liquid", color=(0.1, 0.2, 0.3), height=0.6, absorb=2, light=np.array([1, 2, 3])
    )
    yield blocks.add("bush", kind="foliage", sway=True, solid=False, climbable=True, light=np.int8(4))
    yield blocks.add("fire", texture=Animation([picture(4), picture(5)], 3), glow={"top": picture(6)})
    yield blocks.add("ore", texture=RandomTexture([picture(4), picture(7)]), glow=Animation(picture(8, 8)))
    wedge = Shape.from_mesh([(0, 0, 0), (1, 0, 0), (0, 1, 0.5)], [(0, 1, 2)], two_sided=True)
    yield blocks.add("wedge", shape=wedge, collision=[((0, 0, 0), (0.5, 1, 1.25))], texture=picture(9))
    yield blocks.mirrored("wedge@90", "z")
    yield blocks.add(
        "oven",
        texture={"all": picture(1), "-y": picture(10)},
        orientation="facing4",
        states={"lit": (False, True)},
        variant=lambda lit: {"light": 9, "glow": {"-y": picture(11)}} if lit else None,
    )
    yield blocks.add("late", kind="transparent")
    yield blocks.add("mat", collision=[((-0.0, -0.001, 0), (1, 1, 0.5))])
    yield blocks.add("rail", shape=POST, arm=ARM, connects=["a", "b"], collision=1.5)
    yield blocks.add("step", shape="slab", halves=True, waterlogs="oil")
    yield blocks.add("roof", shape="stairs", orientation="facing4", corners=True)
    yield blocks.add("hatch", shape=ARM, orientation="facing4", hinged=True, extends="up", connects="a")
    yield blocks.add("knob", shape=ARM, orientation="facing6", mounted=True, states={"half": ("a", 2)})
    yield blocks.add("beam", texture=picture(12), orientation="axis")
    yield blocks.add("die", texture=[picture(seed) for seed in range(6)], orientation="rotation24")
    yield blocks.liquid_levels("oil")
    yield blocks.redefine("oil", light=(7, 0, 0), height=0.9)
    yield blocks.add("grate", shape=POST, waterlogs="oil")
    yield blocks.redefine("oven[lit=true]", color="red", glow=None)
    yield blocks.redefine("hatch", variant=lambda part: {"texture": picture(len(part))})
    yield blocks.mirrored("step", "z"), blocks.mirrored("hatch", "z")
    yield color_block(blocks, "#12345680*7")
    yield blocks.redefine("late", family="#12345680*7")
    yield blocks.redefine("tinted", texture=None)


class Pair:
    """A server's log, and a client that follows it."""

    def __init__(self, server, client=None):
        self.server, self.client = server, new_registry() if client is None else client
        self.log, self.receiver, self.applied = BlockLog(server), BlockReceiver(self.client), 0

    def step(self, most):
        assert self.log.advance(most) <= most
        for data in self.log.messages[self.applied :]:
            self.receiver.apply(decode(data))
            self.applied += 1

    def finish(self):
        while self.log.is_behind:
            self.step(100)
        return self

    def check(self, same_ids=True):
        server, client, ids = self.server, self.client, self.receiver.to_client[: len(self.server)]
        assert (self.receiver.to_client[len(server) :] == -1).all()
        if same_ids:
            assert list(client) == list(server)
            assert ids.tolist() == list(range(len(server)))
            assert client.catalog.aliases == server.catalog.aliases
            assert client.catalog.blocks == server.catalog.blocks
            for field in ("family", "liquid", "type"):
                np.testing.assert_array_equal(getattr(client.tables, field), getattr(server.tables, field))
            for ours, theirs in zip(client.catalog.links or (), server.catalog.links or (), strict=True):
                assert np.array_equal(ours, theirs)
        for field in ("kind", "flags", "light", "color", "height", "absorb", "closed", "climbable", "ground"):
            ours, theirs = getattr(client.tables, field), getattr(server.tables, field)
            np.testing.assert_array_equal(ours[ids], theirs[: len(ids)], field)
        for theirs, ours in enumerate(ids.tolist()):
            assert described(client, ours) == described(server, theirs)


def described(blocks, block):
    tables, definition, kind = blocks.tables, blocks.definition(block), blocks.catalog.type_of(block)
    shape, collision = tables.shape[block], tables.collision[block]
    return (
        blocks.name(block),
        blocks.properties(block),
        blocks.is_placeholder(block),
        [blocks.name(each or 0) for each in (definition.family, definition.liquid)],
        (definition.resistance, definition.other_part, kind and kind.mounted),
        blocks.textures.faces_of(block),
        blocks.image(block).tobytes(),
        tables.quads[slice(*tables.quad_start[shape : shape + 2])].tobytes(),
        tables.boxes[slice(*tables.box_start[collision : collision + 2])].tobytes(),
    )


@pytest.fixture(scope="module")
def varied():
    """Do not change it."""
    blocks = Blocks()
    list(use_every_feature(blocks))
    return blocks


def test_a_late_joiner_gets_the_same_registry(varied):
    pair = Pair(varied.copy()).finish()
    pair.check()
    for name in ("wedge", "knob", "roof", "beam", "hatch"):  # what the client derives is the same too
        for axis in "xz":
            assert pair.client.mirrored(name, axis) == pair.server.mirrored(name, axis)
    pair.finish().check()


@pytest.mark.parametrize("most", [1, 3, 1000])
def test_a_registry_that_changes_while_it_is_sent_ends_the_same(most):
    pair = Pair(Blocks())
    for _ in use_every_feature(pair.server):
        assert pair.log.is_behind
        pair.step(most)
    pair.finish().check()
    assert pair.log.advance(5) == 0


def test_the_default_registry_is_small_and_a_generator_binds_to_it(make_world):
    server = make_world(Terrain(), seed=3)
    pair = Pair(server.blocks).finish()
    assert sum(map(len, pair.log.messages)) < 30_000
    client = make_world(Terrain(), seed=3, blocks=pair.client)
    pair.check()
    np.testing.assert_array_equal(client[0:4, 0:4, -20:60], server[0:4, 0:4, -20:60])


@pytest.mark.slow
def test_all_the_stock_and_the_samples_blocks_arrive():
    from voxelecs.samples import materials
    from voxelecs.samples.survival import items

    survival = Blocks.default()
    items.add_blocks(survival)
    for name in stock.EXTRA_NAMES:
        survival.ensure(name)
    for blocks in (survival, materials.own_blocks()):
        Pair(blocks).finish().check()


def test_each_picture_is_sent_once_and_a_large_one_in_parts():
    blocks, large = Blocks(), picture(0, 300, 100)
    blocks.add("a", texture=large, orientation="facing6")
    blocks.add("b", texture=Animation([large, large.copy()]))
    pair = Pair(blocks).finish()
    pair.check()
    assert max(map(len, pair.log.messages)) < m.PART_BYTES + 100
    assert sum(map(len, pair.log.messages)) < large.nbytes + 1000


def test_colour_blocks_go_in_batches():
    blocks = Blocks()
    for index in range(10 * m.BATCH_SIZE):
        color_block(blocks, f"#{index * 4099:06x}")
    pair = Pair(blocks).finish()
    pair.check()
    assert len(pair.log.messages) == 10


def test_ids_are_translated_when_the_client_adds_blocks_of_its_own():
    pair = Pair(Blocks(), Blocks.default())
    pair.client.ensure("lava")
    for index, _ in enumerate(use_every_feature(pair.server)):
        pair.client.add(f"own{index}")
        pair.step(4)
    pair.server.ensure("lava")
    pair.server.ensure("stone")
    pair.server.redefine("stone", color="red")
    pair.finish().check(same_ids=False)


@pytest.mark.parametrize(
    "own", [{"color": "red"}, {"texture": picture(0)}, {"states": {"on": (0, 1)}}, {"turns": True}]
)
def test_a_different_block_of_the_same_name_is_refused(own):
    server, client = Blocks(), new_registry()
    server.add("thing", states={"on": (False, True)})
    client.add("thing", **own)
    with pytest.raises(ProtocolError, match=r"'thing'.*different block"):
        Pair(server, client).finish()


def test_joining_again_adds_nothing_and_takes_what_has_changed(varied):
    first = Pair(varied.copy()).finish()
    first.server.redefine("rock", color="blue")
    Pair(first.server, first.client).finish().check(same_ids=False)
    assert len(first.client) == len(varied)


def test_a_restarted_servers_liquid_changes_the_models_that_stand_in_it():
    client = new_registry()
    for light in (0, 0, 9):
        server, before = Blocks(), client.redefinitions
        server.add("oil", kind="liquid", light=light)
        server.add("step", shape="slab", waterlogs="oil")
        Pair(server, client).finish().check()
        assert (client.redefinitions > before) == bool(light)


def many_boxes(count):
    return [((index / 256, 0, 0), ((index + 1) / 256, 1, 1)) for index in range(count)]


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("n" * 600, {}),
        ("\ud800", {}),
        ("big", {"states": {"n": (2**70,)}}),
        ("big", {"collision": many_boxes(65)}),
        ("big", {"states": {key * 200: (0,) for key in "abc"}}),
        ("big", {"texture": picture(0, 128, 128), "orientation": "axis"}),
    ],
    ids=["long name", "not Unicode", "huge value", "boxes", "long state", "turned pixels"],
)
def test_a_registry_over_a_limit_is_reported_on_both_sides(name, arguments, monkeypatch, caplog):
    monkeypatch.setattr(limits, "MAX_TEXTURE_BYTES", 200_000)
    pair = Pair(Blocks())
    pair.server.add("fine")
    pair.server.add(name, **arguments)
    with caplog.at_level(logging.ERROR), pytest.raises(ProtocolError, match="cannot be sent") as caught:
        pair.finish()
    assert ascii(name[:100]) in str(caught.value)
    assert str(pair.log.error) in caplog.text
    assert not pair.log.is_behind


def new_type(arguments, ids=1, layers=((),), **declared):
    definition = m.Definition(m.Declaration("bad", **declared), layers, arguments)
    return m.NewType(definition, tuple(range(1, ids + 1)))


def plain(**arguments):
    return m.PlainBlocks((("bad", m.Arguments(**arguments)),))


def new_shape(boxes):
    cube = Shape.cube()
    return m.NewShape(cube.quads.tobytes(), bytes(6), np.float32(many_boxes(boxes)).tobytes(), True, True)


PIXEL = m.ImagePart(1, 1, zlib.compress(bytes(4)))
BAD = {
    "does not unpack": [m.ImagePart(1, 1, zlib.compress(bytes(10**7)))],
    "before the last": [m.ImagePart(128, 128, zlib.compress(bytes(m.PART_BYTES))), PIXEL],
    "another sequence": [PIXEL, m.ImageSequence((0, 0), ()), m.ImageSequence((0, 1), ())],
    "texture 0 has not": [plain(texture=(0,) * 6)],
    "block 5 has not": [plain(kind="liquid", family=5)],
    "color must": [plain(color=(math.nan, 0, 0))],
    "already a block": [m.PlainBlocks((("air", m.Arguments()),))],
    "sent before": [plain(), plain()],
    "not a liquid": [new_type((m.Arguments(),), 9, waterlogs="air")],
    "in order": [new_type((m.Arguments(),), 3, turns=True)],
    "too few": [new_type((m.Arguments(),), 2, (("a",),), states={"a": (0, 1)})],
    "too many states": [new_type((), states=dict.fromkeys("abc", tuple(range(99))), layers=())],
    "cannot change": [plain(), m.Redefinition(new_type((m.Arguments(kind="liquid"),)).definition)],
    "type lacks": [plain(), m.NewMirror("bad", (9, 9, 9), (2,))],
    "with its arms": [new_shape(20), new_type((m.Arguments(shape=0, arm=0),), 16, connects=("a",))],
    "of one type": [
        new_shape(64),
        new_type((m.Arguments(shape=0),), 20, orientation="facing4", corners=True),
    ],
}


@pytest.mark.parametrize("reason", BAD)
def test_what_a_server_should_not_send_is_refused(reason):
    receiver = BlockReceiver(new_registry())
    *good, bad = (decode(msgspec.msgpack.encode(message)) for message in BAD[reason])
    for message in good:
        receiver.apply(message)
    with pytest.raises(ProtocolError, match=reason):
        receiver.apply(bad)


def test_texture_memory_is_counted_before_it_is_taken(monkeypatch):
    monkeypatch.setattr(limits, "MAX_TEXTURE_BYTES", 2**20)
    with pytest.raises(ProtocolError, match="bytes of textures"):
        BlockReceiver(new_registry()).apply(m.ImagePart(4096, 4096, b""))
    receiver = BlockReceiver(new_registry())
    receiver.apply(m.ImagePart(64, 128, zlib.compress(bytes(m.PART_BYTES))))
    with pytest.raises(ProtocolError, match="bytes of textures"):
        receiver.apply(m.ImageSequence((0,) * 256, ()))


def test_a_texture_cannot_be_named_by_a_path():
    with pytest.raises(msgspec.ValidationError):
        decode(msgspec.msgpack.encode([23, [["a", {"texture": ["stone.png"] * 6}]]]))


@pytest.mark.parametrize(
    ("name", "expected"),
    [("oil_3", True), ("water_1_1", False), ("stone_3", False), ("oil_8", False), ("slab@+x+y-z", True)],
)
def test_a_registry_derives_only_so_many_names(name, expected):
    blocks = Blocks.default()
    blocks.add("oil", kind="liquid")
    assert blocks.catalog.can_derive(name) == expected


ODD = [
    None,
    True,
    False,
    0,
    1,
    2,
    7,
    -1,
    65535,
    2**40,
    0.5,
    1e300,
    math.nan,
    "",
    "air",
    "oil",
    "liquid",
    "turn",
]
ODD += [
    "facing",
    "oven@90",
    "wedge@90@+x+y-z",
    "rail[north=true]",
    "oil_1",
    "model",
    b"",
    b"\xff" * 24,
    [],
    {},
]


def places_in(tree):
    for key in range(len(tree)) if isinstance(tree, list) else list(tree):
        yield tree, key
        if isinstance(tree[key], list | dict):
            yield from places_in(tree[key])


def mutated(trees, rng):
    """The messages with a few left out, repeated or moved, and a few of their values changed."""
    trees = copy.deepcopy(trees)
    for _ in range(rng.randint(1, 12)):
        one, other, how = rng.randrange(len(trees)), rng.randrange(len(trees)), rng.random()
        if how < 0.1:
            trees.insert(other, trees.pop(one) if how < 0.05 else copy.deepcopy(trees[one]))
            continue
        (tree, key), (source, its_key) = (rng.choice(list(places_in(trees[at]))) for at in (one, other))
        if isinstance(old := tree[key], bytes) and old and how < 0.8:
            at = rng.randrange(len(old))
            tree[key] = old[:at] + rng.randbytes(1) + old[at + 1 :]
        elif isinstance(old, dict) and how < 0.8:
            old[rng.choice(m.Arguments.__struct_fields__)] = copy.deepcopy(rng.choice(ODD))
        else:
            alike = [each for each in (*ODD, source[its_key]) if type(each) is type(old)]
            tree[key] = copy.deepcopy(rng.choice(alike if alike and how < 0.9 else ODD))
    return trees


def fuzz(server, seeds):
    """It goes on after an error, which a client would not, to reach more states."""
    trees = [msgspec.msgpack.decode(data) for data in Pair(server).finish().log.messages]
    for seed in seeds:
        rng, blocks = random.Random(seed), new_registry()
        for _ in range(2):  # the second time is a reconnection
            receiver = BlockReceiver(blocks)
            for tree in mutated(trees, rng):
                with contextlib.suppress(msgspec.ValidationError, ProtocolError):
                    receiver.apply(decode(msgspec.msgpack.encode(tree)))
            assert receiver.to_client.max() < len(blocks)
        tables = blocks.tables
        assert max(tables.shape.max(), tables.collision.max()) < len(tables.quad_start) - 1
        assert (tables.quad_start[-1], tables.box_start[-1]) == (len(tables.quads), len(tables.boxes))
        assert tables.quad_face.max() < 6
        mesh_voxels(np.resize(np.arange(len(blocks)), (10, 10, 10)), blocks)


@pytest.mark.parametrize("seeds", [range(5), pytest.param(range(5, 100), marks=pytest.mark.slow)])
def test_mutated_messages_raise_only_protocol_errors(varied, seeds):
    fuzz(varied, seeds)
