"""NBT's kinds of tag, and its strings.

A compound is a run of fields and then `END`. A field is a kind, a name and a payload. A list is its items'
kind, an int32 count and their payloads. An array is an int32 count and the numbers. A string is a uint16
length and Java's modified UTF-8. All numbers are big-endian and signed, except that length.
"""

from __future__ import annotations

import struct

END, BYTE, SHORT, INT, LONG, FLOAT, DOUBLE, BYTE_ARRAY, STRING, LIST, COMPOUND, INT_ARRAY, LONG_ARRAY = range(
    13
)
KIND_NAMES = (
    "end", "byte", "short", "int", "long", "float", "double", "byte array", "string", "list", "compound",
    "int array", "long array",
)  # fmt: skip
INTEGERS = (BYTE, SHORT, INT, LONG)
ARRAY_ITEMS = {BYTE_ARRAY: BYTE, INT_ARRAY: INT, LONG_ARRAY: LONG}
CODES = {BYTE: "b", SHORT: "h", INT: "i", LONG: "q", FLOAT: "f", DOUBLE: "d"}
"""For `struct` and numpy."""
WIDTHS = {kind: struct.calcsize(f">{code}") for kind, code in CODES.items()}

_MAX_STRING_BYTES = 0xFFFF


def decode_string(raw: bytes | bytearray) -> str:
    """Decode modified or ordinary UTF-8. What is neither becomes U+FFFD, as does a lone surrogate."""
    if raw.isascii():
        return raw.decode("ascii")
    raw = raw.replace(b"\xc0\x80", b"\0")
    try:
        units = raw.decode("utf-8", "surrogatepass")
    except UnicodeDecodeError:
        return raw.decode("utf-8", "replace")
    return units.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")


def encode_string(text: str) -> bytes:
    """Return a string's payload. Raises ValueError if it is too long for NBT."""
    if not text.isascii():
        units = text.encode("utf-16-le", "surrogatepass")
        text = "".join(map(chr, struct.unpack(f"<{len(units) // 2}H", units)))
    raw = text.encode("utf-8", "surrogatepass").replace(b"\0", b"\xc0\x80")
    if len(raw) > _MAX_STRING_BYTES:
        raise ValueError(f"a string takes {len(raw):,} bytes, and NBT's limit is {_MAX_STRING_BYTES:,}")
    return len(raw).to_bytes(2, "big") + raw


def field_header(kind: int, name: str) -> bytes:
    """Return what comes before the payload of a compound's field."""
    return bytes([kind]) + encode_string(name)
