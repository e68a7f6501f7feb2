import re
import typing
from pathlib import Path

import pytest

from voxelecs.features.net import messages, protocol
from voxelecs.features.net.wire import encode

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
