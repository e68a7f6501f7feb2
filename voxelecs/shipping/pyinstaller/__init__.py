"""The PyInstaller hook. PyInstaller finds it by an entry point, and runs it for a game that imports voxelecs."""

from pathlib import Path


def hook_folders() -> list[str]:
    return [str(Path(__file__).parent)]
