"""Fails unless a wheel holds every source file under `voxelecs`, and nothing outside it."""

import subprocess
import sys
import zipfile

FOLDERS = ("voxelecs", "systems", "components", "samples")


def main(wheel: str) -> None:
    tracked = subprocess.check_output(["git", "ls-files", *FOLDERS], text=True).splitlines()
    links = {f"voxelecs/{folder}" for folder in FOLDERS}
    expected = {path if path.startswith("voxelecs/") else f"voxelecs/{path}" for path in tracked} - links
    with zipfile.ZipFile(wheel) as archive:
        packed = {name for name in archive.namelist() if ".dist-info/" not in name}
    if packed != expected:
        sys.exit(f"missing from the wheel: {sorted(expected - packed)}; stray: {sorted(packed - expected)}")
    print(f"the wheel holds all {len(packed)} files")


if __name__ == "__main__":
    main(*sys.argv[1:])
