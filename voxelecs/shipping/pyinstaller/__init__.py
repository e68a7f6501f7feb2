"""The hooks. PyInstaller finds them by an entry point, and runs each for a game that imports its module."""

from pathlib import Path


def hook_folders() -> list[str]:
    return [str(Path(__file__).parent)]
