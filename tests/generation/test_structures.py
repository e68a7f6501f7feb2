import numpy as np
import pytest

from tests.support.generation import among, hut, unsupported
from voxelecs.blocks.registry import Blocks
from voxelecs.generation.heightmap import Heightmap
from voxelecs.generation.recipes.settings import Biome
from voxelecs.generation.recipes.structure import Structure
from voxelecs.generation.terrain import Terrain

BLOCKS = Blocks.default()


def on_a_plain(*structures, step=1):
    return Heightmap([[0]], structures=structures).generate((-160, -160, -8), (160, 160, 56), 1, BLOCKS, step)


def anchors(voxels, block="lamp", margin=8):
    found = np.argwhere(voxels == BLOCKS[block])
    return found[((found[:, :2] >= margin) & (found[:, :2] < len(voxels) - margin)).all(axis=1)]


def test_every_copy_is_whole_at_the_asked_density_and_in_all_four_turns():
    voxels = on_a_plain(Structure(hut(), 0.5, spacing=16, foundation=2))
    turns = [np.vectorize(BLOCKS.__getitem__)(np.rot90(hut(), n)).tolist() for n in range(4)]
    copies = [voxels[i - 2 : i + 3, j - 2 : j + 3, k - 1 : k + 4].tolist() for i, j, k in anchors(voxels)]
    assert {turns.index(copy) for copy in copies} == {0, 1, 2, 3}
    assert 0.4 < len(copies) / 19**2 < 0.6
    assert (voxels == BLOCKS["brick"]).any(axis=(0, 1)).argmax() == 8 - 2


def test_a_function_gives_variants_and_ids_work_like_names():
    voxels = on_a_plain(
        Structure(lambda n: np.full((1, 1, n + 1), BLOCKS["log"]), 1, variants=3, foundation=0)
    )
    assert set((voxels == BLOCKS["log"]).sum(axis=2).ravel()) == {0, 1, 2, 3}


def test_stairs_turn_with_their_structure():
    shape = np.array([[["stairs"], ["lamp"], [""]]])  # the stairs rise towards the lamp
    voxels = on_a_plain(Structure(shape, 1, foundation=0))
    for quarters, (di, dj) in enumerate([(0, 1), (-1, 0), (0, -1), (1, 0)]):
        i, j, k = anchors(voxels, BLOCKS.name(BLOCKS.turned(BLOCKS["stairs"], quarters))).T
        assert len(i)
        assert (voxels[i + di, j + dj, k] == BLOCKS["lamp"]).all()


def test_the_first_clearing_wins_and_the_loser_is_left_out_whole():
    towers = Structure(np.full((3, 3, 9), "planks"), 1, spacing=7, foundation=0)
    huts = Structure(hut(), 1, spacing=16)
    alone, together = on_a_plain(huts), on_a_plain(huts, towers)
    planks = together == BLOCKS["planks"]
    assert (together[~planks] == alone[~planks]).all()
    assert not alone[planks].any()
    assert set(planks.sum(axis=2).ravel()) == {0, 9}
    assert planks.sum() < (on_a_plain(towers) == BLOCKS["planks"]).sum()


def test_huts_in_a_forest_have_no_trees_in_them_and_cut_none():
    generator = Terrain(
        biomes=[Biome("forest")], structures=[Structure(hut(7), 1, spacing=20, max_slope=9)], caves=None
    )
    voxels = generator.generate((-200, -300, -8), (-72, -172, 56), 7, BLOCKS)
    trees = among(voxels, BLOCKS, "log", "leaves")
    assert trees.sum() > 1000
    assert len(anchors(voxels)) > 5
    assert not any(trees[i - 3 : i + 4, j - 3 : j + 4].any() for i, j, _ in anchors(voxels))
    assert not unsupported(voxels != 0, among(voxels, BLOCKS, "grass", "dirt", "stone", "ore", "water")).any()


def test_the_placing_rule_limits_biome_height_and_slope():
    ramp = np.array([[-10], [10], [30], [200], [200]])
    biomes = [Biome("low", height=(None, 20)), Biome("high")]

    def ground_under(**rule):
        post = Structure([[["lamp"]]], 1, spacing=4, foundation=0, **rule)
        generator = Heightmap(ramp, scale=64, biomes=biomes, sea_level=0, structures=[post])
        return (
            np.argwhere(generator.generate((0, 0, -16), (256, 32, 208), 0, BLOCKS) == BLOCKS["lamp"])[:, 2]
            - 16
        )

    assert {(z + 1) // 32 for z in ground_under()} == {0, 6}
    assert ground_under().min() >= 0
    assert ground_under(biomes=["low"]).max() <= 20
    assert set(ground_under(height=(-6, -2))) == {-6, -5, -4, -3}
    assert ((ground_under(max_slope=3) > 50) & (ground_under(max_slope=3) < 150)).any()


def test_a_large_structure_shows_in_far_tiles():
    tower = Structure(np.full((16, 16, 48), "brick"), 1, spacing=100)
    near, far = (
        (on_a_plain(tower, step=step) == BLOCKS["brick"])[:, :, 8 // step :].mean() for step in (1, 8)
    )
    assert near <= far < 2.5 * near


@pytest.mark.parametrize(
    ("make", "word"),
    [
        (lambda: Structure(np.ones((3, 3), int)), "shape"),
        (lambda: Structure(np.ones((3, 3, 3))), "shape"),
        (lambda: Structure(np.ones((3, 3, 65), int)), "shape"),
        (lambda: Structure(np.zeros((3, 3, 3), int)), "shape"),
        (lambda: Structure(lambda: hut()), "shape"),
        (lambda: Structure(hut(), density=1.5), "density"),
        (lambda: Structure(hut(), spacing=4), "spacing"),
        (lambda: Structure(hut(), biomes="forest"), "biomes"),
        (lambda: Terrain(structures=[Structure(hut(), biomes=["forrest"])]), "forrest"),
        (lambda: on_a_plain(Structure([[[60000]]])), "60000"),
    ],
)
def test_nonsense_is_refused_by_name(make, word):
    with pytest.raises((TypeError, ValueError), match=word):
        make()
