"""Natural ways to call the world: each works, or says what to do instead."""

import numpy as np
import pytest
from panda3d.core import Point3

from voxelecs import VoxelWorld


@pytest.mark.parametrize(("first", "hint"), [("save.db", "path='save.db'"), (7, "seed=7")])
def test_a_path_or_a_seed_in_first_place_is_named(first, hint):
    with pytest.raises(TypeError, match=hint):
        VoxelWorld(first)


def test_arrays_as_indices_point_to_set_many(make_world):
    with pytest.raises(TypeError, match="set_many"):
        make_world()[np.arange(3), np.arange(3), [1, 2, 3]] = "stone"


def test_a_handler_that_takes_no_event_is_refused_at_once(make_world):
    with pytest.raises(TypeError, match="one argument"):
        make_world().on_edit.connect(lambda: None)


def test_numpy_values_and_vectors_are_kept_as_json(make_world):
    world = make_world()
    world.notes["player"] = world.data[0, 0, 0] = [Point3(1, 2, 0.5), np.int64(3), np.ones(2, np.float32)]
    assert world.notes["player"] == world.data[0, 0, 0] == [[1, 2, 0.5], 3, [1, 1]]
    with pytest.raises(ValueError, match="JSON"):
        world.notes["bad"] = np.float32("nan")


def test_only_a_node_can_be_lit(make_world):
    with pytest.raises(TypeError, match="model must be a NodePath"):
        make_world().light_model("models/panda")
