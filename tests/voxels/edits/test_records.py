import contextlib
import json
import struct
import zlib

import pytest

from tests.support.editing import reordered_blocks
from voxelecs import EditRecord, Empty, FormatError, Model, OutOfBounds, tick


def recorded(world, edit):
    records = []
    world.on_edit.connect(records.append)
    edit()
    world.settle()
    (record,) = records
    return record


def test_a_record_describes_itself_and_is_compact(make_world):
    world = make_world()
    record = recorded(world, lambda: world.edit.sphere((0, 0, 0), 30, "glass"))
    assert (record.box, record.block_names) == (((-30,) * 3, (30,) * 3), ["glass"])
    assert record.source == world.source
    assert len(record.to_bytes()) < 3000
    assert EditRecord.from_bytes(memoryview(record.with_source("server").to_bytes())).source == "server"
    with pytest.raises(AttributeError):
        record.source = "another"


def test_two_worlds_can_forward_all_their_edits_to_each_other(make_world):
    first, second, heard = make_world(), make_world(), []
    first.on_edit.connect(second.apply)
    second.on_edit.connect(first.apply)
    first.on_edit.connect(heard.append)
    first[0, 0, 0], second[1, 0, 0] = "dirt", "sand"
    for _ in range(6):
        tick(0)
    assert [record.source for record in heard] == [first.source, second.source]
    assert first[0:2, 0, 0].tolist() == second[0:2, 0, 0].tolist() == [2, first.blocks["sand"]]
    assert first.undo()
    assert not first.undo()


def test_pasted_colours_come_with_the_record(make_world):
    world, twin = make_world(), make_world(blocks=reordered_blocks())
    twin.apply(recorded(world, lambda: world.paste(Model([(0, 0, 0)], (255, 128, 0), glow=9), (0, 0, 0))))
    assert twin.blocks.name(twin[0, 0, 0]) == "#ff8000*9"
    assert not twin.blocks.is_placeholder(twin[0, 0, 0])


def test_a_record_that_cannot_be_applied_changes_nothing(make_world):
    world = make_world()

    def edit():
        with world.batch():
            world.paste(Model([(0, 0, 0)], (1, 2, 3)), (0, 0, 0))
            world[40, 0, 0] = world.blocks.add("ruby")

    record, lacking = recorded(world, edit), make_world()
    with pytest.raises(ValueError, match="ruby"):
        lacking.apply(record)
    assert "#010203" not in lacking.blocks
    small = make_world(blocks=world.blocks, bounds=((0, 0, 0), (8, 8, 8)))
    with pytest.raises(OutOfBounds):
        small.apply(record)
    assert not lacking.saves.unsaved
    assert not small.saves.unsaved


def test_every_truncation_and_flipped_byte_is_refused_or_harmless(make_world):
    world = make_world(Empty())
    data = recorded(world, lambda: world.set_many([(1, 2, 3), (-9, 0, 4)], ["dirt", "sand"])).to_bytes()
    for i in range(len(data)):
        for damaged in (data[:i], data[:i] + bytes([data[i] ^ 0xFF]) + data[i + 1 :], data + b"\0"):
            with pytest.raises(FormatError):
                EditRecord.from_bytes(damaged)


def sealed(writes, header=None):
    text = json.dumps({"source": "s", "blocks": [[1, "stone"]]}).encode() if header is None else header
    return b"VXE\x01" + zlib.compress(struct.pack("<I", len(text)) + text + writes)


def box(lo, hi, tag=0, block=1):
    return struct.pack("<B6iH", tag, *lo, *hi, block)


def data(text):
    return ONE + struct.pack("<B3iI", 5, 0, 0, 0, len(text)) + text


ONE = box((0, 0, 0), (1, 1, 1))
MALFORMED = {
    "no writes": sealed(b""),
    "unknown tag": sealed(ONE + b"\x09"),
    "unnamed block": sealed(box((0, 0, 0), (1, 1, 1), block=2)),
    "inverted box": sealed(box((0, 0, 0), (-1, -1, 1))),
    "huge box": sealed(box((0, 0, 0), (2**10, 2**10, 2**10))),
    "far box": sealed(box((2**31 - 2, 0, 0), (2**31 - 1, 1, 1))),
    "array cut short": sealed(box((0, 0, 0), (512, 512, 512), tag=1)),
    "mask cut short": sealed(box((0, 0, 0), (512, 512, 512), tag=2)),
    "points cut short": sealed(struct.pack("<BI", 4, 2**32 - 1)),
    "no points": sealed(ONE + struct.pack("<BI", 4, 0)),
    "far point": sealed(struct.pack("<BI3iH", 4, 1, -(2**31), 0, 0, 1)),
    "not UTF-8": sealed(data(b'"\xff"')),
    "NaN": sealed(data(b"NaN")),
    "overflowing number": sealed(data(b"[1e999]")),
    "deep data": sealed(data(b"[" * 101 + b"]" * 101)),
    "data that grows": sealed(data(('"' + "é" * 400_000 + '"').encode())),
    "header of a list": sealed(ONE, b"[]"),
    "deep header": sealed(ONE, b"[" * 100_000),
    "header with a bool": sealed(ONE, b'{"source":"s","blocks":[[true,"stone"]]}'),
    "next version": b"VXE\x02" + sealed(ONE)[4:],
}


@pytest.mark.parametrize("name", MALFORMED)
def test_malformed_records_are_refused(name):
    assert EditRecord.from_bytes(sealed(data(b"[1]"))).volume == 2
    with pytest.raises(FormatError):
        EditRecord.from_bytes(MALFORMED[name])


def test_a_record_cannot_unpack_to_more_than_the_limit():
    bomb = sealed(ONE * 10_000)
    assert EditRecord.from_bytes(bomb).volume == 10_000
    with pytest.raises(FormatError, match="limit"):
        EditRecord.from_bytes(bomb, max_bytes=100_000)


def test_records_keep_their_sources_inside_a_batch(make_world):
    a, b, world = make_world(), make_world(), make_world()
    theirs, heard = [], []
    for other, x in ((a, 0), (a, 1), (b, 2), (b, 3)):
        other.on_edit.connect(theirs.append)
        other[x, 0, 5] = "brick"
        other.settle()
    world.on_edit.connect(heard.append)
    with world.batch():
        world.apply(theirs[0])
        world.apply(theirs[1])
        with contextlib.suppress(KeyError), world.batch():
            world.apply(theirs[3])
            raise KeyError
        world[9, 0, 5] = "log"
        world.apply(theirs[2])
    world.settle()
    assert [(record.source, record.volume) for record in heard] == [
        (a.source, 2),
        (world.source, 1),
        (b.source, 1),
    ]
    assert world.undo()
    assert not world[0:10, 0, 5].any()


def test_a_batch_can_decorate_a_function_that_calls_itself(make_world):
    world = make_world()

    @world.batch()
    def tower(height):
        world[0, 0, height] = "brick"
        return height and tower(height - 1)

    tower(3)
    assert world.undo()
    assert not world[0, 0, 0:4].any()
