"""Draws every sample, and writes the gallery page and its pictures."""

import subprocess
import sys
import tempfile
from pathlib import Path

from PIL import Image

import voxelecs.samples

DOCS = Path(__file__).parent
FRAMES = {
    "agents": 150,
    "demolition": 235,
    "falling_sand": 420,
    "materials": 300,
    "multiplayer": 240,
    "online": 410,
    "survival": 90,
}  # these need time to get going
WIDE = {"horizon", "sandbox", "sculpt", "survival"}  # other pages show these


def draw(name: str) -> None:
    size = "1280x720" if name in WIDE else "800x450"
    with tempfile.TemporaryDirectory() as folder:
        options = ["--screenshot", "shot.png", "--size", size, "--frames", str(FRAMES.get(name, 1))]
        subprocess.run([sys.executable, "-m", "voxelecs", "run", name, *options], cwd=folder, check=True)
        with Image.open(Path(folder, "shot.png")) as picture:
            picture.save(DOCS / "images" / f"{name}.jpg", quality=80, optimize=True)


def main(chosen: list[str]) -> None:
    page = [
        "# Gallery\n\n`voxelecs run NAME` runs a sample. Its source is a file or a folder in `samples/`.\n"
    ]
    for name, idea in voxelecs.samples.catalogue().items():
        if not chosen or name in chosen:
            draw(name)
        page.append(f"## {name}\n\n{idea}\n\n![{name}](images/{name}.jpg)\n")
    (DOCS / "gallery.md").write_text("\n".join(page), encoding="utf-8")


if __name__ == "__main__":
    main(sys.argv[1:])
