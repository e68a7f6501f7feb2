"""Code that was written with no thought of smooth ground goes on working."""

import pickle

import numpy as np

from voxelecs import Blocks, Empty, Generator, Mesher, Model, Terrain, add_quad, kernel, mesh_voxels


def test_a_generator_may_have_an_attribute_of_its_own_called_smooth():
    class Hills(Generator):
        def __init__(self):
            self.smooth = 0.5
            super().__init__(self.fill, name="hills")

        def fill(self, out, region):
            out[...] = 1

    hills = Hills()
    assert hills.smooth == 0.5
    hills.smooth = 3
    assert hills.generate((0, 0, 0), (2, 2, 2)).all()
    assert "smooth" not in hills.identity()["parameters"]
    assert Generator(hills).generate((0, 0, 0), (2, 2, 2)).all()


def one_floor(voxels, kinds, quads):
    add_quad(quads, 1, (0, 0, 0), (1, 0, 0), (1, 1, 0), (0, 1, 0))


def test_a_subclass_of_mesher_may_set_its_kernel_itself():
    class Floors(Mesher):
        def __init__(self):
            self.kernel = kernel(one_floor)

    assert mesh_voxels(np.ones((3, 3, 3), np.uint16), Blocks.default(), mesher=Floors()).quad_count == 1


def test_a_model_that_was_pickled_with_no_density_can_be_pasted(make_world):
    world = make_world(Empty())
    model = Model.from_array(np.ones((2, 1, 1), np.uint16), world.blocks)
    del vars(model)["magnitudes"]
    world.paste(pickle.loads(pickle.dumps(model)), (0, 0, 0), turns=1)
    assert world[0, 0:2, 0].all()


def test_a_mesh_that_was_pickled_with_no_smooth_ground_can_be_read():
    mesh = mesh_voxels(np.pad([[[1]]], 1), Blocks.default())
    del mesh.smooth
    assert len(pickle.loads(pickle.dumps(mesh)).arrays().indices) == 12


def test_a_subclass_of_terrain_may_have_an_attribute_named_smooth():
    class Hills(Terrain):
        smooth = 3

    box = (0, 0, -8), (8, 8, 24)
    assert np.array_equal(Hills().generate(*box), Terrain().generate(*box))
    assert Hills().identity() == Terrain().identity()


def test_a_games_cube_with_the_name_of_stock_ground_is_pasted_as_a_cube():
    own, other = Blocks(), Blocks()
    model = Model.from_array(np.full((1, 1, 1), own.add("smooth_stone", color="gray")), own)
    assert not other.definition(model.to_array(other).item()).smooth
