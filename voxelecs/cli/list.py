"""List the samples."""

import argparse

from voxelecs.samples import catalogue


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """It takes none."""


def run(args: argparse.Namespace) -> None:
    samples = catalogue()
    width = max(map(len, samples))
    for name, idea in samples.items():
        print(f"{name:{width}}  {idea}")
