"""Draws every sample, and writes the gallery page and its pictures."""

import ast
import pkgutil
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
}  # these need time to get going
WIDE = {"horizon", "sandbox"}  # the README shows these


def draw(name: str) -> None:
    size = "1280x720" if name in WIDE else "800x450"
    with tempfile.TemporaryDirectory() as folder:
        options = ["--screenshot", "shot.png", "--size", size, "--frames", str(FRAMES.get(name, 1))]
        subprocess.run([sys.executable, "-m", "voxelecs", "run", name, *options], cwd=folder, check=True)
        with Image.open(Path(folder, "shot.png")) as picture:
            picture.save(DOCS / "images" / f"{name}.jpg", quality=80, optimize=True)


def main(chosen: list[str]) -> None:
    page = ["# Gallery\n\n`voxelecs run NAME` runs a sample. Its source is `samples/NAME.py`.\n"]
    for module in pkgutil.iter_modules(voxelecs.samples.__path__):
        if not chosen or module.name in chosen:
            draw(module.name)
        source = Path(voxelecs.samples.__path__[0], f"{module.name}.py").read_text(encoding="utf-8")
        idea = (ast.get_docstring(ast.parse(source)) or "").splitlines()[0]
        page.append(f"## {module.name}\n\n{idea}\n\n![{module.name}](images/{module.name}.jpg)\n")
    (DOCS / "gallery.md").write_text("\n".join(page), encoding="utf-8")


if __name__ == "__main__":
    main(sys.argv[1:])
