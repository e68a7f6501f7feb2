"""Damages `.vox` files at random. The reader must give a sound model or a FormatError.

For a long run under a memory cap: `python -m tests.support.vox_fuzzer SECONDS [MORE.vox ...]`.
"""

import io
import random
import re
import sys
import time
import traceback
import warnings
from pathlib import Path

import numpy as np

from tests.support import vox_files as build
from voxelecs.errors import FormatError
from voxelecs.formats.vox import read_vox
from voxelecs.formats.vox_writer import write_model

NUMBERS = [0, 1, 2, 3, 4, 5, 6, -1, 255, 256, 257, 2048, 65536, 2**24, 2**29, 2**30, 2**31 - 1, -(2**31)]
EDGES = [*NUMBERS, 2**30 - 1, 2**30 - 3, -(2**30), 3 - 2**30, 10**30]
TEXTS = ["", " ", "nan", "inf", "-1e308", "1e308", "1_0", "0x1", "9" * 5000, "1 2", "\0", "٣", *EDGES]
TAGS = re.compile(b"SIZE|XYZI|RGBA|MATL|MATT|LAYR|nTRN|nGRP|nSHP")


def mutated(data, rng):
    data = bytearray(data)
    starts = [match.start() for match in TAGS.finditer(data)] or [0]
    for _ in range(rng.choice((1, 1, 1, 2, 3, 8))):
        start = rng.choice(starts[: rng.choice((12, len(starts)))])
        at, roll = start + 4 * rng.randrange(12), rng.random()
        if roll < 0.45:
            data[at : at + 4] = build.ints(rng.choice(NUMBERS))
        elif roll < 0.8:
            at = min(start + rng.randrange(90), len(data) - 1)
            data[at] = rng.choice((rng.randrange(256), rng.choice(b"0123456789- ")))
        else:
            other = rng.choice(starts)
            data[start : rng.choice((start, start, other))] = data[other : rng.choice(starts)]
            data[16:20] = build.ints(len(data) - 20)
    return bytes(data[: rng.randrange(len(data))] if rng.random() < 0.02 else data)


def invented(rng):
    """A file whose chunks are well formed and whose scene graph and settings are nonsense."""

    def text(count):
        if rng.random() < 0.04:
            return rng.choice(TEXTS)
        return " ".join(str(rng.choice(EDGES if rng.random() < 0.1 else range(-3, 9))) for _ in range(count))

    def key():
        options = {"t": text(3), "r": rng.choice((4, 17, 20, 105, 2, 9, 118, text(1))), "f": text(1)}
        return {name: value for name, value in options.items() if rng.random() < 0.6}

    def child(node):
        return rng.randrange(-1, count + 1) if rng.random() < 0.03 else rng.randrange(node + 1, count)

    count = rng.choice((2, 4, 8, 30))
    chunks = [build.model((rng.choice((2, 256)), 2, 3), [(0, 0, 0, 1), (1, 1, 2, 2)]), build.dot(2)]
    for node in range(count - 1):
        own = {name: text(1) for name in ("hidden", "loop") if rng.random() < 0.1}
        if node == 0 and rng.random() < 0.3:
            own["voxelecs_box"] = text(6)
        if rng.random() < 0.6:
            chunks.append(
                build.transform(node, child(node), *(key() for _ in range(rng.randrange(4))), **own)
            )
        else:
            chunks.append(build.group(node, [child(node) for _ in range(rng.randrange(5))], **own))
    chunks.append(build.shape(count - 1, 0, rng.choice((1, 1, 1, 2)), frames=[text(1), text(1)]))
    kind = rng.choice(("_glass", "_emit", "_blend", "_media"))
    chunks.append(
        build.material(2, type=kind, **{name: rng.choice(TEXTS) for name in ("trans", "emit", "flux")})
    )
    return build.vox(*chunks, version=rng.choice((150, 200)))


def check(data, frame):
    """Return whether the file was accepted."""
    try:
        model = read_vox(io.BytesIO(data), frame)
    except FormatError:
        return False
    assert model.colors.shape == (len(model), 4)
    assert ((model.cells >= model.lo) & (model.cells < model.hi)).all()
    assert np.abs(model.cells.astype(np.int64)).max(initial=0) <= 2**30
    if len(model) < 2000:
        assert len(set(map(tuple, model.cells.tolist()))) == len(model)
        file = io.BytesIO()
        write_model(file, model, lambda fraction: None)
        again = read_vox(io.BytesIO(file.getvalue()))
        assert np.array_equal(again.cells, model.cells)
        assert np.array_equal(again.colors, model.colors)
    return True


def case(seed, corpus):
    rng = random.Random(seed)
    data = invented(rng) if rng.random() < 0.3 else mutated(rng.choice(corpus), rng)
    return data, rng.choice((0, 0, 1, 3, 10**12))


def run_rounds(play, seconds, first=0):
    """Call `play` with each seed after `first` for so long. Print each distinct failure, and totals."""
    import resource

    deadline, seed, accepted, findings, slowest = time.monotonic() + seconds, first, 0, set(), (0.0, 0)
    while time.monotonic() < deadline:
        seed, started = seed + 1, time.thread_time()
        try:
            accepted += play(seed)
        except Exception as error:
            place = traceback.extract_tb(error.__traceback__)[-1]
            if (place.filename, place.lineno) not in findings:
                findings.add((place.filename, place.lineno))
                print(f"seed {seed}", traceback.format_exc(), flush=True)
        slowest = max(slowest, (time.thread_time() - started, seed))
    print(f"{seed - first} files, {accepted} accepted, {len(findings)} findings")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    print(f"slowest (seconds, seed) {slowest}; {time.process_time():.0f} s of CPU, peak {peak} KB")


def main(seconds, *paths):
    import resource

    resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))
    warnings.simplefilter("error")
    corpus = [build.rich_scene()] * (1 + 2 * len(paths)) + [Path(path).read_bytes() for path in paths]
    run_rounds(lambda seed: check(*case(seed, corpus)), float(seconds))


if __name__ == "__main__":
    main(*sys.argv[1:])
