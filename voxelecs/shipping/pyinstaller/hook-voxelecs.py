"""PyInstaller takes a hook by its file's name, which no import statement can spell."""

from voxelecs.shipping.pyinstaller.collecting import hook

__all__ = ["hook"]
