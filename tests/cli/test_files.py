"""`view`, `info` and `convert` on models, meshes, arrays and saves."""

import io
import logging

import numpy as np
import pytest
from numpy.lib import format as npy_format
from PIL import Image

from tests.cli.test_command import command
from tests.support.graphics import missing
from voxelecs import Blocks, Flat, Model, VoxelWorld, export_model, load_model, show
from voxelecs.cli.main import main
from voxelecs.formats import loading, vox_writer

BRICKS = "minecraft:bricks"
# A box of 1 x 2 x 1, whose y is up.
OBJ = "".join(f"v {x} {y} {z}\n" for x in (0, 1) for y in (0, 2) for z in (0, 1)) + "".join(
    f"f {face}\n" for face in ("1 2 4 3", "5 7 8 6", "1 5 6 2", "3 4 8 7", "1 3 7 5", "2 6 8 4")
)


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    """The working folder has one file of each kind."""
    monkeypatch.chdir(tmp_path)
    blocks = Blocks.default()
    export_model("wall.schem", Model.from_array(np.full((3, 1, 2), blocks.ensure(BRICKS)), blocks))
    (tmp_path / "box.obj").write_text(OBJ)
    np.save("labels.npy", np.asfortranarray(np.arange(24).reshape(2, 3, 4)))
    with VoxelWorld(Flat(), chunk_size=16, path="world.db") as world:
        world[1, 1, 0] = "planks"


def run(line):
    return main(line.split())


def refusal(capsys, tmp_path, line):
    """The one line of a command that fails and leaves the folder as it was."""
    before = {path: path.read_bytes() for path in tmp_path.iterdir() if path.is_file()}
    assert run(line) == 1
    assert {path: path.read_bytes() for path in tmp_path.iterdir() if path.is_file()} == before
    (message,) = capsys.readouterr().err.splitlines()
    return message


@pytest.mark.parametrize(
    ("name", "renamed", "size"),
    [
        ("wall.schem", "a.obj", "3 x 1 x 2"),
        ("labels.npy", "a.vox", "2 x 3 x 4"),
        ("box.obj", "A.OBJ", "1 x 1 x 2"),
    ],
)
def test_info_knows_a_file_by_its_content_and_a_mesh_by_its_name(tmp_path, capsys, name, renamed, size):
    (tmp_path / name).rename(renamed)
    assert run(f"info {renamed}") == 0
    assert ["size", size] in [line.split(maxsplit=1) for line in capsys.readouterr().out.splitlines()]


@pytest.mark.parametrize(
    ("source", "count", "size"),
    [
        ("wall.schem", 6, (3, 1, 2)),
        ("labels.npy", 23, (2, 3, 4)),
        ("box.obj --resolution 8", 104, (4, 4, 8)),
        ("box.obj --resolution 8 --solid --up z", 128, (4, 8, 4)),
        ("world.db --box 0 0 -1 3 2 2", 7, (3, 2, 3)),
    ],
)
@pytest.mark.parametrize("out", ["out.vox", "out.schem"])
def test_convert_writes_the_voxels_and_says_so(capsys, source, count, size, out):
    assert run(f"convert {source} {out}") == 0
    model = load_model(out)
    assert (len(model), model.size) == (count, size)
    (line,) = capsys.readouterr().out.splitlines()
    assert f"{out}: {count} voxels" in line


@pytest.mark.parametrize("out", ["out.glb", "out.bam"])
def test_a_building_comes_back_from_a_mesh(out):
    assert run(f"convert wall.schem {out}") == run(f"convert {out} back.vox --resolution 6 --solid") == 0
    assert load_model("back.vox").size == (6, 2, 4)


def test_convert_draws_what_show_does():
    assert run("convert labels.npy out.png --size 64x48 --angle -120 -10 --zoom 2") == 0
    expected = show(np.load("labels.npy"), size=(64, 48), angle=(-120, -10), zoom=2, as_array=True)
    assert np.array_equal(Image.open("out.png"), expected)


@pytest.mark.parametrize("source", ["wall.schem", "bricks.db --box 0 0 0 3 1 2"])
def test_textures_come_from_a_folder(tmp_path, source):
    with VoxelWorld(Flat(), chunk_size=16, path="bricks.db") as world:
        world.paste(load_model("wall.schem"), (0, 0, 0))
    (tmp_path / "pack").mkdir()
    Image.new("RGB", (4, 4), "lime").save("pack/bricks.png")
    assert run(f"convert {source} out.png --size 32x32 --textures pack") == 0
    red, green, blue = Image.open("out.png").getpixel((16, 16))
    assert red == blue == 0 < green


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("convert missing.vox out.txt", ".schem, .vox, .glb, .bam, .png"),
        ("convert missing.vox no/out.vox", "no such folder"),
        ("view missing.vox", "missing.vox"),
        ("view box.obj --resolution 99999 --screenshot out.txt", ".png"),
        ("convert wall.schem ./wall.schem", "the file to be read"),
        ("convert world.db out.vox", "--box"),
        ("convert world.db out.vox --box 5 0 0 1 1 1", "inverted"),
        ("convert world.db out.vox --box 0 0 9 1 1 10", "no voxels in that box"),
        ("convert wall.schem out.vox --box 0 0 0 1 1 1", "only for a save"),
        ("convert wall.schem out.vox --zoom 2", "only for a picture"),
        ("view wall.schem --solid", "only for a mesh"),
        ("view box.obj --textures .", "named blocks"),
        ("view wall.schem --textures nowhere", "nowhere"),
        ("view wall.schem --angle 0 100", "elevation"),
        ("view wall.schem --zoom nan", "zoom"),
    ],
)
def test_a_mistake_gets_one_line(capsys, tmp_path, line, message):
    assert message in refusal(capsys, tmp_path, line)


def test_a_failed_write_keeps_the_old_file(capsys, tmp_path, monkeypatch):
    def fill_the_disk(file, *unused):
        file.write(b"half")
        raise OSError("the disk is full")

    (tmp_path / "out.vox").write_text("old")
    monkeypatch.setattr(vox_writer, "write_model", fill_the_disk)
    assert "disk is full" in refusal(capsys, tmp_path, "convert labels.npy out.vox")


def header(shape, descr="|u1"):
    stream = io.BytesIO()
    npy_format.write_array_header_1_0(stream, {"shape": shape, "descr": descr, "fortran_order": False})
    return stream.getvalue()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (header((1, 1, 1), "|O") + b"a pickle", "not object"),
        (header((10**6,) * 3), "the limit is"),
        (header((512,) * 3) + b"short", "truncated"),
        (header((-1, -1, 1)) + b"1", "no voxels"),
        (header((2, 2)) + b"1234", "shape"),
        (header((1, 1, 1)).replace(b"}", b"("), "header"),
        (header((1, 1, 1))[:30], "header"),
        (b"", "magic"),
    ],
    ids=range(8),
)
def test_a_bad_array_is_refused_by_its_header(capsys, tmp_path, content, message):
    (tmp_path / "bad.npy").write_bytes(content)
    line = refusal(capsys, tmp_path, "info bad.npy")
    assert "cannot read bad.npy" in line
    assert message in line


@pytest.mark.parametrize("fails", [False, True])
def test_control_characters_from_a_file_are_escaped(capsys, monkeypatch, fails):
    text = "é\x1b[2J\x9b\u202e"

    def describe(path):
        logging.getLogger("voxelecs").warning("unknown block %s", text)
        if fails:
            raise ValueError(text)
        return {"name": text}

    monkeypatch.setattr(loading, "describe", describe)
    assert run("info wall.schem") == fails
    assert "".join(capsys.readouterr()).count(r"é\x1b[2J\x9b\u202e") == 2


@pytest.mark.parametrize(
    ("system", "renderer"), [("zup-right", "auto"), ("yup-left", "auto"), ("yup-right", "core")]
)
def test_view_draws_what_show_does_in_any_coordinate_system_and_profile(tmp_path, system, renderer):
    blocks = Blocks.default()
    names = "stone_bricks", "poppy", "torch", "red_stained_glass", "glowstone"
    floor, poppy, torch, glass, lamp = (blocks.ensure(f"minecraft:{name}") for name in names)
    ids = np.zeros((4, 3, 2), int)
    ids[:, :, 0], ids[:, 2, 1], ids[0, 0, 1], ids[2, 0, 1] = floor, (poppy, poppy, torch, glass), lamp, glass
    export_model("scene.schem", Model.from_array(ids, blocks))
    (tmp_path / "system.prc").write_text(f"coordinate-system {system}\n")
    line = f"view scene.schem --screenshot out.png --size 400x300 --angle 200 20 --renderer {renderer}"
    result = command(tmp_path, *line.split(), PANDA_PRC_DIR=str(tmp_path))
    assert result.returncode == 0, result.stderr
    if "no OpenGL" in result.stderr:
        missing("there is no OpenGL")
    expected = show("scene.schem", size=(400, 300), angle=(200, 20), as_array=True).astype(int)
    assert (np.abs(np.asarray(Image.open("out.png")) - expected).max(axis=2) > 20).mean() < 0.02
