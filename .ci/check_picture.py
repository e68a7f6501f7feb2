"""Fails unless a screenshot shows detailed ground, rather than an empty sky."""

import sys

import numpy as np
from PIL import Image

LEAST_DETAIL = 0.05


def detail(picture: Image.Image) -> float:
    """The share of its lower pixels that are edges."""
    pixels = np.asarray(picture.convert("RGB")).astype(int)
    ground = pixels[len(pixels) * 3 // 5 : len(pixels) * 4 // 5]
    return float((np.abs(np.diff(ground, axis=1)).sum(axis=2) > 12).mean())


def main(path: str) -> None:
    edges = detail(Image.open(path))
    if edges < LEAST_DETAIL:
        sys.exit(f"{path} shows no terrain: only {edges:.1%} of its lower pixels are edges")
    print(f"{path} shows terrain: {edges:.0%} of its lower pixels are edges")


if __name__ == "__main__":
    main(*sys.argv[1:])
