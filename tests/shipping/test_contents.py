import sys

import pytest

from voxelecs.installation import package_folder
from voxelecs.shipping.contents import panda3d_plugins


@pytest.mark.parametrize(
    ("file", "large"),
    [
        ("sounds/step.ogg", set()),
        ("music/Theme.MP3", {"p3ffmpeg"}),
        ("ship.obj", {"p3assimp"}),
        ("env/lib/sample.mp3", set()),
        ("dist/game/theme.mp3", set()),
    ],
)
def test_large_plugins_come_only_for_a_game_whose_files_need_them(tmp_path, file, large):
    for name in (file, "env/pyvenv.cfg"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    assert set(panda3d_plugins([tmp_path / "game.py"])) - set(panda3d_plugins([])) == large
    assert "p3ffmpeg" in panda3d_plugins([], ["elsewhere/theme.mp3"])


def test_a_frozen_game_finds_its_files_from_the_executable_or_where_pyinstaller_says(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "frozen", True, raising=False)
    monkeypatch.setattr(sys, "executable", str(tmp_path / "game"))
    assert package_folder() == tmp_path / "voxelecs"
    monkeypatch.setattr(sys, "_MEIPASS", str(tmp_path / "_internal"), raising=False)
    assert package_folder() == tmp_path / "_internal" / "voxelecs"
