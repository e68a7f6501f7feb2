"""The limits on one edit. A client checks them before it sends, and the server when it receives."""

import itertools

from voxelecs import EditRecord
from voxelecs.checks import Voxel
from voxelecs.features.net.messages import Allowance

TOO_FAST = "the edits come faster than the server allows; world.batch() makes one edit of many"

# An edit's voxel data and names may be this part of `edit_bytes`. A kilobyte can take 0.3 ms to read.
_JSON_SHARE, _LEAST_JSON = 16, 2**14


class Refused(Exception):
    """An edit is refused, for the reason in the text."""


def chunks_of(record: EditRecord, allowance: Allowance, size: int) -> list[Voxel]:
    """The chunk of each part of each write. Raises `Refused` if the edit is too large."""
    volume, most = record.volume, allowance.edit_writes
    if volume > allowance.edit_volume:
        raise Refused(f"the edit covers {volume:,} voxels, and the limit is {allowance.edit_volume:,}")
    chunks = list(itertools.islice(record.chunks(size), most + 1))
    if max(len(chunks), record.write_count) > most:
        raise Refused(f"the edit has more than the limit of {most:,} writes, counted once in each chunk")
    return chunks


def read_record(data: bytes, allowance: Allowance) -> EditRecord:
    """Raises `FormatError` if the bytes are no record, or unpack to more than is allowed."""
    writes, text = allowance.edit_writes, max(allowance.edit_bytes // _JSON_SHARE, _LEAST_JSON)
    return EditRecord.from_bytes(data, allowance.edit_bytes, max_writes=writes, max_json=text)
