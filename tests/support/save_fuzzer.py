"""Mutation fuzzers for edit records and for a save's chunks.

    NUMBA_BOUNDSCHECK=1 python -m tests.support.save_fuzzer record|chunk|file SECONDS [SEED]

Most mutations are made beneath zlib and the checksums, which would otherwise stop nearly all of them. What
parses is then used: applied to a world, or read back and saved again.
"""

import collections
import contextlib
import itertools
import random
import sqlite3
import struct
import sys
import tempfile
import time
import zlib
from pathlib import Path

import numpy as np

from tests.support.editing import PlainWorld, layers
from voxelecs import Blocks, EditRecord, FormatError, StorageError, ThreadPoolManager, VoxelWorld
from voxelecs.storage.palette_chunk import PaletteChunk
from voxelecs.voxels.edits.apply import NO_DATA, Traits
from voxelecs.voxels.replay import EditReplay
from voxelecs.voxels.saving import bodies
from voxelecs.voxels.saving.rows import SavedChunk
from voxelecs.voxels.saving.store import Stored

NUMBERS = [0, 1, 2, 3, 15, 16, 17, 255, 256, 4096, 65535, 65536, 65537, 2**30, 2**30 + 1, 2**31 - 1, 2**31]
WORDS = [b"[", b"{", b'"', b"\\", b"NaN", b"1e999", b"\\ud800", b"null", b"true", b"-1", b"9" * 5000, b"\xff"]


def mutated(data, others, rng):
    data = bytearray(data)
    for _ in range(rng.choice((1, 1, 1, 2, 3, 8))):
        at = rng.randrange(min(len(data), rng.choice((40, 200, 10**9))) + 1)
        match rng.randrange(8):
            case 0 | 1 if at < len(data):
                data[at] ^= 1 << rng.randrange(8)
            case 2:
                data[at : at + 4] = struct.pack("<I", rng.choice(NUMBERS) * rng.choice((1, -1)) % 2**32)
            case 3:
                del data[at : at + rng.choice((1, 2, 27, 10**9))]
            case 4:
                word = rng.choice(WORDS)
                data[at : at + rng.choice((0, len(word)))] = word
            case 5:
                other = rng.choice(others)
                data[at:] = other[rng.choice((0, rng.randrange(len(other) + 1))) :]
            case 6:
                data += data[-rng.choice((27, 17, 50)) :]
            case _:
                data[at : at + 1] = rng.randbytes(1)
    return bytes(data)


def new_world(**options):
    blocks = Blocks.default()
    blocks.ensure("smooth_stone")
    return VoxelWorld(layers(blocks), blocks=blocks, chunk_size=16, view_distance=16, light=False, **options)


def edit(world, seed, count):
    plain, rng = PlainWorld((-10, -10, -10), 20), np.random.default_rng(seed)
    for step in range(count):
        with world.batch():
            for _ in range(1 + step % 3):
                plain.edit(world, rng)
        if step % 8 == 0:  # beside the plain world's box
            world.sculpt.add((20, 5, 12 + step / 8), 1.5)
        if step == count // 2:
            world[0:16, 0, 0]  # some chunks are whole, and the others have pending writes
    return plain


def records(rng):
    """Yields the outcome of each try."""
    with new_world() as world:
        found = []
        world.on_edit.connect(found.append)
        edit(world, 1, 60)
        world.settle()
    plains = [zlib.decompress(record.to_bytes()[4:]) for record in found]
    while True:
        with new_world() as world:
            for _ in range(2000):
                yield _try_record(world, plains, rng)


def _try_record(world, plains, rng):
    if rng.random() < 0.1:
        data = mutated(b"VXE\x01" + zlib.compress(rng.choice(plains)), plains, rng)
    else:
        data = b"VXE\x01" + zlib.compress(mutated(rng.choice(plains), plains, rng), 0)
    try:
        record = EditRecord.from_bytes(data)
    except FormatError:
        return "refused"
    assert EditRecord.from_bytes(record.to_bytes()).to_bytes() == record.to_bytes()
    if record.volume > 20_000 or any(name not in world.blocks for name in record.block_names):
        return "parsed"
    world.apply(record, undoable=True)
    world[record.box[0]]
    if rng.random() < 0.5:
        world.undo()
    if rng.random() < 0.02:
        world.save().result()
    return "applied"


def chunks(rng):
    """Yields the outcome of each try."""
    to_file, to_world = np.arange(65536, dtype=np.uint16), np.full(65536, -1, np.int32)
    to_world[:400] = range(400)
    tables, numbers = Blocks.default().tables, np.random.default_rng(2)
    seeds = []
    for kinds in (1, 2, 3, 5, 8, 17, 300):
        dense = numbers.integers(kinds, size=(16, 16, 16)).astype(np.uint16)
        for data in (NO_DATA, {(1, 2, 3): '{"a":[1,2.5,"x"]}', (15, 0, 0): "null"}):
            seeds.append((True, *bodies.encode_chunk(PaletteChunk.from_dense(dense), data, to_file)))
        magnitudes = np.minimum(numbers.integers(2000, size=dense.shape), 127).astype(np.uint8)
        seeds.append((True, *bodies.encode_chunk(PaletteChunk.from_dense(dense, magnitudes), {}, to_file)))
    with tempfile.TemporaryDirectory() as folder:
        for seed in range(6):
            with new_world(path=Path(folder, f"{seed}.db")) as world:
                plain = PlainWorld((0, 0, 0), 19)
                for _ in range(4):
                    plain.edit(world, numbers)
            with contextlib.closing(sqlite3.connect(Path(folder, f"{seed}.db"))) as file:
                rows = file.execute("SELECT body FROM chunks WHERE x = 0 AND y = 0 AND z = 0 AND part > 0")
                seeds += [(False, body) for (body,) in rows] * 2
    plains = [zlib.decompress(body) for _, body in seeds]
    while True:
        i = rng.randrange(len(seeds))
        whole, body = seeds[i]
        body = (
            mutated(body, plains, rng)
            if rng.random() < 0.1
            else zlib.compress(mutated(plains[i], plains, rng), 0)
        )
        size = 16 if rng.random() < 0.95 else 32
        try:
            if whole != (rng.random() < 0.05):
                chunk = SavedChunk(*bodies.decode_chunk((0, 0, 0), size, body, to_world))
            else:
                stored = Stored(None, [(1, bodies.decode_pending((0, 0, 0), size, body, to_world))])
                replay = EditReplay((0, 0, 0), size, SavedChunk(PaletteChunk.uniform(1)), stored, None)
                while replay.apply_next(None, Traits(tables.flags, tables.type, tables.surface)):
                    pass
                chunk = replay.chunk
        except FormatError:
            yield "refused"
            continue
        dense = chunk.packed.dense(size)
        assert np.array_equal(chunk.packed.used_ids(), np.unique(dense))
        assert dense.max() < 400
        again, data = bodies.decode_chunk((0, 0, 0), size, *bodies.encode_chunk(*chunk, to_file), to_world)
        assert np.array_equal(again.dense(size), dense)
        assert np.array_equal(again.magnitudes(size), chunk.packed.magnitudes(size))
        assert data == chunk.data
        yield "loaded"


def files(rng):
    """Damages one place in a whole file, which must then read as it was or say that it is damaged."""
    with tempfile.TemporaryDirectory() as folder, ThreadPoolManager(0) as pool:
        path = Path(folder, "w.db")
        with new_world(path=path) as world:
            plain = edit(world, 3, 12)
        sound = path.read_bytes()
        used = [i for i, byte in enumerate(sound) if byte]
        while True:
            data, at = bytearray(sound), min(rng.choice(used) + rng.randrange(2), len(sound) - 1)
            if rng.random() < 0.05:
                data[at & -4096 : (at & -4096) + 4096] = rng.choice((bytes(4096), rng.randbytes(4096)))
            else:
                at = at if rng.random() < 0.7 else (at & -4096) + rng.randrange(32)
                data[at] ^= 1 << rng.randrange(8)
            path.write_bytes(data)
            try:
                with contextlib.ExitStack() as stack:
                    world = new_world(path=path, pool=pool)
                    stack.callback(world.close, save=False)
                    plain.check(world)
            except StorageError:
                yield "reported"
            except AssertionError as error:
                raise AssertionError(f"damage at byte {at} went unnoticed") from error
            else:
                yield "unharmed"


FUZZERS = {"record": records, "chunk": chunks, "file": files}


def run(name, seed, tries=None, seconds=float("inf")):
    """Returns how often each outcome came up. Any other exception than the documented one escapes."""
    end = time.monotonic() + seconds
    with contextlib.closing(FUZZERS[name](random.Random(seed))) as outcomes:
        in_time = itertools.takewhile(lambda _: time.monotonic() < end, outcomes)
        return collections.Counter(itertools.islice(in_time, tries))


if __name__ == "__main__":
    print(run(sys.argv[1], int(sys.argv[3]) if len(sys.argv) > 3 else 0, seconds=float(sys.argv[2])))
