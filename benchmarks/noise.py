"""Grid noise, alone and beside pyfastnoiselite."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

import numpy as np

from benchmarks.harness import Row, measure
from voxelecs import noise

SIZE = 64


def rows(quick: bool) -> Iterator[Row]:
    repeats = 3 if quick else 9
    out = np.empty((SIZE, SIZE, SIZE), np.float32)
    for wavelength in (64, 8):
        ours = measure(partial(noise.perlin3, out, 0, 0, 0, 1 / wavelength, 1), repeats, 50)
        yield Row(f"3D Perlin on 64³, frequency 1/{wavelength}", [t * 1e6 for t in ours], "µs")
        theirs = _pyfastnoiselite(wavelength, repeats, float(np.diff(out).std()))
        if theirs:
            ratios = [a / b for a, b in zip(theirs, ours, strict=True)]
            yield Row(f"3D Perlin against pyfastnoiselite, frequency 1/{wavelength}", ratios, "times")
    for name in ("fractal3", "ridged3", "cellular3", "warped3"):
        times = measure(partial(getattr(noise, name), out, 0, 0, 0, 1 / 32, 1), repeats, 3)
        yield Row(f"{name} on 64³, frequency 1/32", [t * 1e6 for t in times], "µs")


def _pyfastnoiselite(wavelength: int, repeats: int, our_roughness: float) -> list[float]:
    """Time the peer with its coordinates ready-made, or return nothing if it is not installed."""
    try:
        from pyfastnoiselite.pyfastnoiselite import FastNoiseLite, NoiseType
    except ImportError:
        return []
    peer = FastNoiseLite(1)
    peer.noise_type, peer.frequency = NoiseType.NoiseType_Perlin, 1 / wavelength
    points = np.indices((SIZE, SIZE, SIZE), np.float32).reshape(3, -1)
    roughness = np.diff(peer.gen_from_coords(points).reshape(SIZE, SIZE, SIZE)).std()
    if not 0.4 < roughness / our_roughness < 2.5:
        raise AssertionError("the two sides are not making the same kind of noise")
    return measure(partial(peer.gen_from_coords, points), repeats, 2)
