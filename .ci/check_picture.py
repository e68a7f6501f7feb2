"""Fails unless a screenshot shows detailed ground, rather than an empty sky."""

import sys

import numpy as np
from PIL import Image


def main(path: str) -> None:
    pixels = np.asarray(Image.open(path).convert("RGB")).astype(int)
    ground = pixels[len(pixels) * 3 // 5 : len(pixels) * 4 // 5]
    edges = (np.abs(np.diff(ground, axis=1)).sum(axis=2) > 12).mean()
    if edges < 0.05:
        sys.exit(f"{path} shows no terrain: only {edges:.1%} of its lower pixels are edges")
    print(f"{path} shows terrain: {edges:.0%} of its lower pixels are edges")


if __name__ == "__main__":
    main(*sys.argv[1:])
