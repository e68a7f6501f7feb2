import re
import typing
import zlib
from pathlib import Path

import pytest

from voxelecs import FormatError
from voxelecs.features.net import messages, protocol
from voxelecs.features.net.wire import encode
from voxelecs.voxels.edits.codec import deflate, inflate

PAGE = (Path(__file__).parents[3] / "docs" / "protocol.md").read_text(encoding="utf-8")
KINDS = [*typing.get_args(protocol.FromClient), *typing.get_args(protocol.FromServer)]


def test_the_specification_has_each_message_with_its_tag_and_its_fields_in_order():
    rows = {
        name: (int(tag), rest) for tag, name, rest in re.findall(r"^\| (\d+) \| `(\w+)` (.*)", PAGE, re.M)
    }
    assert set(rows) == {kind.__name__ for kind in KINDS}
    for kind in KINDS:
        tag, text = rows[kind.__name__]
        assert tag == kind.__struct_config__.tag
        assert re.search(".*".join(rf"\b{field}\b" for field in kind.__struct_fields__), text), kind
    assert f"version {messages.VERSION} of" in PAGE


@pytest.mark.parametrize(
    ("message", "data"),
    [
        (messages.Hello(1, "Ada", ""), b"\x94\x00\x01\xa3Ada\xa0"),
        (messages.Want([(1, -1, 0)], False), b"\x93\x02\x91\x93\x01\xff\x00\xc2"),
    ],
)
def test_messages_are_plain_messagepack(message, data):
    assert (encode(message), protocol.read_from_client(data)) == (data, message)


@pytest.mark.parametrize("length", [0, 1, 128, 129])
def test_a_short_body_is_a_zlib_stream_like_any_other(length):
    plain = bytes(range(length))
    data = deflate(plain)
    assert zlib.decompress(data) == inflate(data, 200) == inflate(zlib.compress(plain, 0), 200) == plain
    for damaged in (data[:-1] + bytes([data[-1] ^ 1]), data + b"\0", data[:-1]):
        with pytest.raises(FormatError):
            inflate(damaged, 200)
    with pytest.raises(FormatError, match="more than the limit"):
        inflate(deflate(plain + b"xy"), length + 1)
