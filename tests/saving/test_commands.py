"""`voxelecs info` and `voxelecs view`."""

import numpy as np
import pytest
from PIL import Image

from voxelecs import Generator, Model, VoxelWorld, export_model
from voxelecs.cli import terminal
from voxelecs.cli.main import main
from voxelecs.voxels.saving.report import examine


@pytest.fixture
def saved(path):
    """A red tower far from the origin, on ground that needs the game's code."""
    with VoxelWorld(
        Generator(lambda out, region: None, name="void"), chunk_size=16, seed=4, path=path
    ) as world:
        world[5000, 0, 0]
        world.paste(Model(np.argwhere(np.ones((6, 6, 20))), (255, 0, 0)), (5000, 0, 0))
        world.data[5000, 0, 0] = world.notes["day"] = 1
    return path


@pytest.fixture
def vox(tmp_path):
    export_model(tmp_path / "red.vox", Model(np.argwhere(np.ones((3, 4, 5))), (255, 0, 0)))
    return tmp_path / "red.vox"


def facts(capsys):
    return dict(
        (part.strip() for part in line.partition("  ")[::2]) for line in capsys.readouterr().out.splitlines()
    )


def test_info_describes_a_save_without_changing_it(saved, capsys):
    before = saved.read_bytes()
    assert main(["info", str(saved)]) == 0
    expected = {
        "generator": "'void', version 1",
        "seed": "4",
        "whole chunks": "1",
        "pending writes": "1 in 1 chunks",
        "edited box": "(4992, 0, 0) to (5008, 16, 32)",
        "damage": "none found",
    }
    assert expected.items() <= facts(capsys).items()
    assert saved.read_bytes() == before


def test_info_names_damage_and_fails(saved, sql, capsys):
    sql("UPDATE chunks SET checksum = 0 WHERE z = 1")
    assert main(["info", str(saved)]) == 1
    assert "chunk (312, 0, 1): its checksum is wrong" in capsys.readouterr().out


def test_info_describes_a_model_and_refuses_half_of_one(vox, capsys):
    assert main(["info", str(vox)]) == 0
    assert facts(capsys)["size"] == "3 x 4 x 5"
    vox.write_bytes(vox.read_bytes()[:100])
    assert main(["info", str(vox)]) == 1
    assert "red.vox" in capsys.readouterr().err


@pytest.mark.parametrize("command", ["info", "view"])
@pytest.mark.parametrize("content", [None, b"", b"text"])
def test_a_missing_or_foreign_file_gets_one_line(path, capsys, command, content):
    if content is not None:
        path.write_bytes(content)
    assert main([command, str(path)]) == 1
    assert len(capsys.readouterr().err.splitlines()) == 1
    assert [file.read_bytes() for file in path.parent.iterdir()] == [content] * (content is not None)


def test_only_a_long_check_shows_progress(saved, capsys, monkeypatch):
    for seconds_a_call, shown in ((0, False), (5, True)):
        clock = (seconds_a_call * call for call in range(100))
        with monkeypatch.context() as patch:
            patch.setattr(terminal.time, "monotonic", clock.__next__)
            examine(saved, terminal.Progress("checking"))
        assert ("checking:  50%" in capsys.readouterr().err) == shown


@pytest.mark.parametrize("kind", ["saved", "vox"])
def test_view_looks_at_what_the_file_holds_and_leaves_it_alone(request, tmp_path, python, kind):
    file, picture = request.getfixturevalue(kind), tmp_path / "picture.png"
    before = file.read_bytes(), file.stat().st_mtime_ns
    options = ["--size", "160x90", "--no-antialias", "--view-distance", "64", "--screenshot", picture]
    result = python("-m", "voxelecs", "view", file, *options)
    assert result.returncode == 0, result.stderr
    red, green, _ = np.asarray(Image.open(picture)).astype(int)[35:55, 70:90].T
    assert (red > green + 60).mean() > 0.5
    assert (file.read_bytes(), file.stat().st_mtime_ns) == before
