import numpy as np
import pytest
from PIL import Image

from voxelecs.cli.main import main
from voxelecs.cli.map import draw_map
from voxelecs.generation.terrain import Terrain


def test_the_map_is_blue_where_the_world_is_wet_with_plus_y_at_the_top(tmp_path):
    draw_map(tmp_path / "map.png", 7, size=128, step=16, center=(100, 300), legend=False)
    pixels = np.asarray(Image.open(tmp_path / "map.png")).astype(int)
    row, column = np.ogrid[:128, :128]
    wet = Terrain().height_at(100 + (column - 64) * 16, 300 + (63 - row) * 16, 7) < 0
    assert 0.1 < wet.mean() < 0.9
    assert ((pixels[..., 2] > pixels[..., 0] + 30) & (pixels[..., 2] > pixels[..., 1]) == wet).all()


def test_the_command_draws_each_seed_differently(tmp_path):
    for seed in ("-1", "9" * 30):
        assert not main(["map", "--seed", seed, "--size", "64", str(tmp_path / f"{seed}.png")])
    assert len({path.read_bytes() for path in tmp_path.iterdir()}) == 2


def test_a_path_that_is_no_png_is_refused(tmp_path):
    with pytest.raises(ValueError, match="png"):
        draw_map(tmp_path / "map.txt")
