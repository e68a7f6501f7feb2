"""`PictureFolder`: a game's own PNG files, named after imported blocks."""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from voxelecs.blocks.face_texture import MAX_PICTURES, Animation
from voxelecs.blocks.images import Pixels, read_pixels
from voxelecs.blocks.imported import textures
from voxelecs.blocks.imported.materials import PLANT_PATTERNS, Substance
from voxelecs.blocks.imported.reading import Reading

# For each key of a texture, the endings of its file's name, best first.
_ENDINGS = {
    "all": ("", "_side", "_still", "_top"),
    "side": ("_side",),
    "top": ("_top",),
    "bottom": ("_bottom", "_top"),
    "-y": ("_front",),
}
# A block with no picture of its own takes that of its material, whose name is its stem with one of these.
_MATERIAL_ENDINGS = ("", "s", "_planks", "_block")
_SAME_PICTURE = {
    "_wood": "_log",
    "_hyphae": "_stem",
    "_carpet": "_wool",
    "wall_": "",
    "waxed_": "",
    "infested_": "",
}
_OWN_PICTURES = ("door", "trapdoor")  # a material's picture would cover their windows
_TINTED = ("leaves", "turf", "water", *PLANT_PATTERNS)  # in resource packs, these are grey
_MAX_STRIP_HEIGHT = 65536


class PictureFolder:
    """The PNG files in a folder and those below it. Each is read when a block first needs it.

    Raises:
        ValueError: It is not a folder, or has no PNG file.
    """

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        if not isinstance(folder, str | os.PathLike):
            raise TypeError(f"folder must be a string or a Path, not {type(folder).__name__}")
        root = Path(os.fsdecode(folder)).resolve()
        if not root.is_dir():
            raise ValueError(f"folder: {os.fsdecode(folder)!r} is not a folder")
        # A resource pack has items and blocks of one name. The later of two wins here.
        paths = sorted(
            root.rglob("*.[pP][nN][gG]"), key=lambda p: (p.parent.name.startswith("block"), -len(p.parts), p)
        )
        self._paths = {path.stem.lower(): path for path in paths if path.is_file()}
        if not self._paths:
            raise ValueError(f"folder: {os.fsdecode(folder)!r} has no PNG file")
        self._read: dict[tuple[str, Substance | None], Pixels | Animation] = {}

    def texture(self, kind: str, reading: Reading, substance: Substance) -> textures.Faces | None:
        """The texture of a block of some type, if the folder has one. Raises `ValueError` for a bad file."""
        half = {"upper": "_top", "lower": "_bottom"}.get(reading.texts.get("half", ""))
        lit = "_on" if reading.texts.get("lit") == "true" else "_off"
        stage = f"_stage{reading.texts.get('age', '')}"
        for base in _names(kind, reading):
            faces = {}
            for key, endings in {"all": (half, "")}.items() if half else _ENDINGS.items():
                choices = (base + ending + state for ending in endings for state in (lit, stage, ""))
                if found := next(filter(self._paths.__contains__, choices), None):
                    faces[key] = self._picture(found, substance if substance.pattern in _TINTED else None)
            if "all" in faces:
                return faces
        return None

    def _picture(self, name: str, tint: Substance | None) -> Pixels | Animation:
        """A grey picture takes the tint, and a strip of squares is an animation."""
        if (name, tint) not in self._read:
            try:
                image = read_pixels(self._paths[name], _MAX_STRIP_HEIGHT)
            except ValueError as error:
                raise ValueError(f"folder: {error}") from None
            if tint and np.ptp(image[..., :3], axis=2)[image[..., 3] > 0].max(initial=0) == 0:
                image = textures.colored(
                    image, tuple(channel / max(*tint.color, 1) * 0.8 for channel in tint.color)
                )
            frames, rest = divmod(image.shape[0], image.shape[1])
            is_strip = 1 < frames <= MAX_PICTURES and not rest
            self._read[name, tint] = Animation(image) if is_strip else image
        return self._read[name, tint]


def _names(kind: str, reading: Reading) -> Iterator[str]:
    """The names that a block's files may start with, best first."""
    mod, _, path = kind.lower().rpartition(":")
    yield from (f"{mod}_{path}", path)
    if reading.form in _OWN_PICTURES:
        return
    stem = plain = reading.stem
    for word, other in _SAME_PICTURE.items():
        plain = plain.replace(word, other)
    yield from (f"{mod}_{stem}", f"default_{stem}")
    yield from (name + ending for name in (stem, plain) for ending in _MATERIAL_ENDINGS)
