"""The arguments of `voxelize`, and its limits."""

import numpy as np
import pytest
import trimesh

from tests.support.meshes import SQUARE, ball, box
from voxelecs.features.voxelizing.voxelize import voxelize

VERTICES, TRIANGLES = SQUARE


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({"size": 0}, ValueError),
        ({"size": 10**9}, ValueError),
        ({"size": 8.0}, TypeError),
        ({"colors": 0}, ValueError),
        ({"up": "w"}, ValueError),
        ({"up": ["y"]}, ValueError),
        ({"solid": "yes"}, TypeError),
        ({"smooth": "yes"}, TypeError),
        ({"progress": 1}, TypeError),
        ({"mesh": None}, TypeError),
    ],
)
def test_a_bad_argument_is_named(options, error):
    with pytest.raises(error, match=next(iter(options))):
        voxelize(**{"mesh": SQUARE, "size": 8} | options)


@pytest.mark.parametrize(
    ("mesh", "cause"),
    [
        ((VERTICES * np.nan, TRIANGLES), "NaN"),
        ((VERTICES + np.array([0, 0, np.inf]), TRIANGLES), "infinite"),
        ((VERTICES, TRIANGLES + 1), "not among"),
        ((VERTICES, TRIANGLES - 1), "not among"),
        ((VERTICES, TRIANGLES + 2**32), "not among"),
        ((VERTICES, TRIANGLES * 1.0), "integers"),
        ((VERTICES, [(0, 1, 2, 3)]), r"\(T, 3\)"),
        ((VERTICES[:, :2], TRIANGLES), r"\(V, 3\)"),
        ((VERTICES * (1, 0, 0), TRIANGLES), "any area"),
        ((VERTICES * (1, 1e-5, 0), TRIANGLES), "too thin"),
        ((VERTICES, np.broadcast_to(TRIANGLES[0], (2**24 + 1, 3))), "the limit is"),
        (([], []), "no triangles"),
        (trimesh.PointCloud(VERTICES), "no triangles"),
        (trimesh.Scene(), "no triangles"),
    ],
)
def test_a_bad_mesh_is_refused_with_its_cause(mesh, cause):
    with pytest.raises(ValueError, match=cause):
        voxelize(mesh, 8)


@pytest.mark.parametrize(
    ("mesh", "size", "options", "cause"),
    [
        (box(), 1025, {}, "box holds"),
        (box(), 700, {"smooth": True}, "box holds"),
        (box(), 650, {"solid": True}, "cells"),
        ((VERTICES, np.tile(TRIANGLES, (1000, 1))), 2048, {}, "meet voxels"),
    ],
)
def test_a_model_that_would_be_too_large_is_refused(mesh, size, options, cause):
    with pytest.raises(ValueError, match=f"{cause}.*the limit is"):
        voxelize(mesh, size, **options)


def test_progress_rises_from_0_to_1_and_the_mesh_is_unchanged():
    vertices, triangles = ball(subdivisions=1)
    mesh, told = trimesh.Trimesh(vertices, triangles, vertex_colors=np.uint8(vertices * 99 + 99)), []
    voxelize(mesh, 8, smooth=True, progress=told.append)
    assert (told[0], told[-1]) == (0, 1)
    assert told == sorted(told)
    assert np.array_equal(mesh.vertices, vertices)
    assert np.array_equal(mesh.faces, triangles)
