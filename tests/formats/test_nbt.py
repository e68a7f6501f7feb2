"""NBT: the checking kernel and the decoders against slow twins, and values to JSON and back."""

import io
import json
import math
import random
import zlib

import numpy as np
import pytest

from tests.support import schematic_files as build
from tests.support import schematic_fuzzer
from tests.support.schematic_files import (
    BYTE,
    BYTES,
    COMPOUND,
    DOUBLE,
    FLOAT,
    INT,
    INTS,
    LIST,
    LONG,
    LONGS,
    SHORT,
    STRING,
    Tag,
)
from voxelecs.errors import FormatError
from voxelecs.formats.schematics import kernels, limits, values
from voxelecs.formats.schematics.nbt import read_nbt


def read(data):
    return read_nbt(io.BytesIO(data), lambda fraction: None)


def typed(fields):
    return values.decode_typed(build.payload(fields), COMPOUND)


def encoded(value, types=None):
    kind, payload = values.encode({"a": value}, {"a": types})
    return build.parse(bytes([kind, 0, 0]) + payload).value["a"]


def test_the_kernel_accepts_what_a_slow_reader_does_and_types_survive_json():
    accepted = [schematic_fuzzer.play_round("nbt", seed, None) for seed in range(2000)]
    assert 600 < sum(accepted) < 1500


def test_the_kernel_lists_the_tags_that_a_slow_reader_finds():
    def listed(tag, level):
        inside = tag.value.values() if tag.kind == COMPOUND else tag.value if tag.kind == LIST else ()
        yield tag.kind, level, build.payload(tag)
        for child in inside:
            if level < 2 and (tag.kind == COMPOUND or child.kind > DOUBLE):
                yield from listed(child, level + 1)

    for seed in range(100):
        root = schematic_fuzzer.random_tag(random.Random(seed), COMPOUND, 4)
        data, rows = build.payload(root), np.empty(100, kernels.TAG)
        status, end, count = kernels.scan(np.frombuffer(data, np.uint8), 0, COMPOUND, 2, rows, 9, 9999)
        assert (status, end) == (kernels.OK, len(data))
        found = [(kind, level, data[start:end]) for _, start, end, kind, level in rows[:count].tolist()]
        assert found == list(listed(root, 0))


@pytest.mark.parametrize("count", [1, 2, 4, 5, 31, 128, 129, 1000, 16385, 65535])
def test_both_decoders_undo_their_slow_encoders(count):
    rng = np.random.default_rng(count)
    indices = np.append(rng.integers(count, size=150), count - 1)
    palette = rng.integers(4, size=count).astype(np.int32) * 20000
    longs = build.payload(build.bit_fields(indices.tolist(), max(2, math.ceil(math.log2(count)))))[4:]
    expected = np.flatnonzero(palette[indices])
    for decode, data in (
        (kernels.read_varints, build.varints(indices.tolist())),
        (kernels.read_bit_fields, longs),
    ):
        for room in (len(indices), 3):
            positions, numbers = np.zeros(room, np.int32), np.zeros(room, np.uint16)
            result = decode(np.frombuffer(data, np.uint8), len(indices), palette, positions, numbers)
            assert result == (kernels.OK, len(expected))
            assert positions[: len(expected)].tolist() == expected[:room].tolist()
            assert numbers[: len(expected)].tolist() == palette[indices[expected[:room]]].tolist()


@pytest.mark.parametrize("text", ["", "plain", "a\0b", "é€", "a😀b", "x" * 65535], ids=range(6))
def test_strings_are_modified_utf8_with_an_unsigned_length(text):
    assert read(build.nbt({"a": text}))["a"].text() == text
    assert values.encode(text) == (STRING, build.string(text))


@pytest.mark.parametrize(
    ("raw", "text"), [("😀".encode(), "😀"), (b"a\xed\xa0\x80b", "a\ufffdb"), (b"a\xffb", "a\ufffdb")]
)
def test_ordinary_utf8_is_read_and_broken_strings_are_repaired(raw, text):
    assert read(build.nbt({"a": Tag(STRING, bytes([0, len(raw)]) + raw)}))["a"].text() == text


@pytest.mark.parametrize("kind", [0, BYTE, COMPOUND])
def test_an_empty_list_may_be_of_any_kind(kind):
    assert len(read(build.nbt({"a": Tag(LIST, bytes([kind, 0, 0, 0, 0]))}))["a"].records(9, "").items) == 0


@pytest.mark.parametrize(
    ("field", "cause"),
    [
        (Tag(13, b""), "no known kind at byte 3"),
        (Tag(LIST, b"\x0d\0\0\0\0"), "no known kind"),
        (Tag(LIST, b"\x00\x7f\xff\xff\xff"), "no known kind"),
        (Tag(LIST, b"\x0a\x7f\xff\xff\xff"), "cut short"),
        (Tag(LIST, b"\x01\xff\xff\xff\xff"), "negative length"),
        (Tag(BYTES, b"\x80\0\0\0"), "negative length"),
        (Tag(LONGS, b"\x7f\xff\xff\xff"), "needs at least 17,179,869,187 bytes"),
        (Tag(LIST, b"\x09\0\0\0\x01" * 100_000), "512 levels of nesting"),
    ],
)
def test_absurd_tags_are_refused(field, cause):
    with pytest.raises(FormatError, match=cause):
        read(build.nbt({"a": field}))


def test_nesting_may_reach_the_limit():
    def nested(levels):
        return build.nbt({"a": Tag(LIST, b"\x09\0\0\0\x01" * (levels - 2) + bytes(5))})

    assert "a" in read(nested(limits.MAX_DEPTH))
    with pytest.raises(FormatError, match="nesting"):
        read(nested(limits.MAX_DEPTH + 1))


@pytest.mark.parametrize(
    ("start", "cause"),
    [
        (build.nbt({}), "much else follows"),
        (build.nbt({"a": Tag(BYTES, b"\x7f\xff\xff\xff")}), "bytes once unpacked"),
        (build.nbt({"a": Tag(99, b"")}), "no known kind"),
    ],
    ids=range(3),
)
def test_nonsense_is_refused_before_it_is_all_unpacked(start, cause):
    # The stream has no end, so a reader that got that far would say that it is cut short.
    with pytest.raises(FormatError, match=cause):
        read(zlib.compress(start + bytes(4 << 20), 1)[:-20])


def test_a_wrong_checksum_is_noticed():
    data = bytearray(build.gzipped(build.nbt({"a": 1})))
    data[-6] ^= 1
    with pytest.raises(FormatError, match="damaged"):
        read(data)


def test_only_types_that_values_do_not_imply_are_described():
    fields = {
        "int": 1,
        "text": "NaN",
        "empty": [],
        "floats": [Tag(FLOAT, 0.1), Tag(FLOAT, math.nan), Tag(FLOAT, -math.inf)],
        "shared": [{"a": Tag(BYTE, 1), "c": []}, {"b": Tag(SHORT, 2), "c": [1.5]}],
        "differing": [{"a": Tag(BYTE, 1)}, {"a": 1}],
        "arrays": [[], [Tag(INTS, [])]],
    }
    value, types = typed(fields)
    assert value["floats"] == [0.1, "NaN", "-Infinity"]
    assert types == {
        "floats": "float",
        "shared": {"a": "byte", "c": "double", "b": "short"},
        "differing": [{"a": "byte"}, None],
        "arrays": [None, "int array"],
    }
    assert values.encode(*json.loads(json.dumps([value, types]))) == (COMPOUND, build.payload(fields))


@pytest.mark.parametrize(
    ("value", "types", "expected"),
    [
        (300, "byte", Tag(INT, 300)),
        (2**40, None, Tag(LONG, 2**40)),
        (2**70, "long", Tag(DOUBLE, 2.0**70)),
        (2, "float", Tag(FLOAT, 2.0)),
        (1e300, "float", Tag(DOUBLE, 1e300)),
        (0.5, "short", Tag(DOUBLE, 0.5)),
        (True, None, Tag(BYTE, 1)),
        ("five", "byte", Tag(STRING, "five")),
        (5, {"x": []}, Tag(INT, 5)),
        (5, "compound", Tag(INT, 5)),
        ({"b": None}, ["byte"], Tag(COMPOUND, {})),
        ([1, 300], "byte", Tag(LIST, [Tag(INT, 1), Tag(INT, 300)])),
        ([1, 0.5, None], None, Tag(LIST, [Tag(DOUBLE, 1.0), Tag(DOUBLE, 0.5)])),
        ([1, 300], "byte array", Tag(LIST, [Tag(INT, 1), Tag(INT, 300)])),
        ([{}, "a"], ["byte"], Tag(LIST, [Tag(COMPOUND, {}), Tag(COMPOUND, {"": Tag(STRING, "a")})])),
    ],
)
def test_a_value_that_no_longer_fits_its_type_gets_one_that_it_fits(value, types, expected):
    assert encoded(value, types) == expected
