"""Bullet's colliders, islands and pieces on smooth ground."""

import zlib

import esper
import numpy as np
import pytest
from panda3d.bullet import BulletBoxShape, BulletRigidBodyNode, BulletSphereShape
from panda3d.core import NodePath

from tests.support.debris import Yard
from tests.support.sculpted import BOX, HI, LO, lay_ground
from voxelecs import Blocks, Empty, ThreadPoolManager, mesh_voxels, model_node
from voxelecs.features.debris.contents import contents_of
from voxelecs.features.debris.meshes import relit

AROUND = (-12, -12, -4), (12, 12, 12)


@pytest.fixture
def make_yard(make_world):
    def make(height=0.2, slope=0.0, lay=True, **options):
        world = make_world(Empty(), pool=ThreadPoolManager(0), budget_ms=None, **options)
        if lay:
            lay_ground(world, height, slope)
        world.add_viewer((0, 0, 0), 24, meshes=False)
        world.settle()
        return Yard(world)

    return make


def drop(yard, position, shape=None, velocity=(0, 0, 0)):
    path = NodePath(BulletRigidBodyNode("ball"))
    path.node().add_shape(shape or BulletSphereShape(0.5))
    path.node().set_mass(1)
    path.node().set_linear_velocity(velocity)
    path.set_pos(*position)
    yard.physics.attach(path.node())
    return path


def boulder(world, at=(0.3, 0.4, 7.2), radius=2.6):
    world.sculpt.add(at, radius, "smooth_sand")
    (island,) = world.query.islands(*AROUND)
    return island


def test_the_colliders_are_the_surface_that_rays_hit_with_no_crack_between_cells(make_yard):
    yard, rng = make_yard(slope=0.3), np.random.default_rng(0)
    world = yard.world
    yard.colliders.keep_box(BulletRigidBodyNode("keeper"), (-9, -9, -9), (9, 9, 9))
    for _ in range(12):
        (world.sculpt.add, world.sculpt.dig)[rng.integers(2)](rng.uniform(-7, 7, 3) * (1, 1, 0.3), 2.5)
    world[2:4, 2:4, 0:3] = "brick"
    world.settle()
    places = rng.uniform(-8, 8, (400, 2))
    places[:100, 0] = rng.uniform(-0.5, 0.5, 100)  # along a border of cells and of chunks
    for x, y in places.tolist():
        hit = yard.physics.ray_test_closest((x, y, 11), (x, y, -11))
        assert hit.get_hit_pos().z == pytest.approx(world.raycast((x, y, 11), (0, 0, -1)).point[2], abs=0.03)


def test_a_ball_rolls_down_a_slope_without_hopping(make_yard):
    yard = make_yard(slope=0.3)
    ball, gaps = drop(yard, (9, 0.3, 3.43)), []
    while ball.get_x() > -9:
        yard.frames(1)
        gaps.append((ball.get_z() - 0.2 - 0.3 * ball.get_x()) / np.hypot(1, 0.3) - 0.5)
        assert len(gaps) < 240
    assert np.abs(gaps).max() < 0.06
    assert abs(ball.get_y() - 0.3) < 0.4


def test_a_ball_rests_in_a_bowl_and_follows_an_edit_of_density_alone(make_yard):
    yard = make_yard()
    world, ball = yard.world, drop(yard, (2.5, 1, 1))
    world.sculpt.dig((0, 0, 2.2), 6)
    ball.node().set_linear_damping(0.6)
    yard.until(lambda: not ball.node().is_active())
    assert tuple(ball.get_pos()) == pytest.approx((0, 0, -3.3), abs=0.7)
    ids, z, density = world[BOX], ball.get_z(), world.density[BOX]
    world.density[BOX] = np.where(density > 0, density / 8, density)
    assert np.array_equal(world[BOX], ids)
    yard.frames(40)
    assert z - 0.7 < ball.get_z() < z - 0.2


def test_fast_bodies_do_not_pass_into_the_ground(make_yard):
    yard = make_yard(height=0.45)
    shapes = BulletSphereShape(0.2), BulletBoxShape((0.2, 0.2, 0.2))
    bodies = [drop(yard, (i - 6, 0.3, 8 + i / 12), shapes[i % 2], (0, 0, -60)) for i in range(12)]
    yard.frames(90)
    assert [body.get_z() for body in bodies] == pytest.approx([0.65] * 12, abs=0.05)


def test_an_island_keeps_its_shape_and_blocks_on_the_ground_have_support(make_yard):
    world = make_yard(slope=0.2).world
    world[world.raycast((6.5, 6.5, 9), (0, 0, -1)).adjacent] = "brick"
    bare = world.density[BOX]
    island, whole = boulder(world), world.density[BOX]
    low, high = model_node(island, world.blocks).get_tight_bounds()
    assert (*low, *high) == pytest.approx((-2.3, -2.2, 4.6, 2.9, 3, 9.8), abs=0.2)
    world.undo()
    assert np.array_equal(world.density[BOX], bare)
    world.paste(island, island.lo)
    assert np.array_equal(world.density[BOX], whole)


def test_a_piece_leaves_no_density_behind_and_lands_in_the_same_shape(make_yard):
    yard = make_yard()
    world, bare = yard.world, yard.world.density[BOX]
    island, whole = boulder(world), world.density[BOX]
    piece = yard.debris.detach(island)
    assert np.array_equal(world.density[BOX], bare)
    yard.debris.solidify(piece)
    assert np.array_equal(world.density[BOX], whole)

    piece = yard.debris.detach(island, spin=(2, 0, 0))
    yard.until(lambda: piece.at_rest)
    assert piece.position[2] == pytest.approx(0.2 + 2.6, abs=0.3)
    landing = yard.debris.solidify(piece)
    assert world.query.count("smooth_sand", LO, HI) == len(landing.placed) == len(island)
    assert sorted(landing.placed.magnitudes.values) == sorted(island.magnitudes.values)
    assert (world.density[BOX] >= bare).all()
    assert not world.query.islands(*AROUND)
    x, y, z = landing.placed.cells.mean(axis=0) + 0.5
    assert world.raycast((x, y, 11), (0, 0, -1)).point[2] == pytest.approx(z + 2.6, abs=0.4)


def test_a_piece_is_drawn_with_the_triangles_that_its_chunks_lose(make_world, gl_base):
    world = lay_ground(make_world(Empty(), pool=ThreadPoolManager(0), budget_ms=None, light=False))
    world.attach(gl_base, sky=False)
    island = boulder(world)
    world.settle()

    def drawn(under):
        nodes = [path.node() for path in under.find_all_matches("**/+GeomNode") if not path.is_hidden()]
        return sum(geom.get_primitive(0).get_num_faces() for node in nodes for geom in node.get_geoms())

    whole, piece = drawn(world.root), Yard(world).debris.detach(island)
    world.settle()
    assert drawn(world.root) == whole
    assert drawn(piece.node) == drawn(model_node(island, world.blocks)) > 100


def test_the_smooth_ground_of_a_piece_follows_the_light():
    blocks, padded = Blocks.default(), np.zeros((3, 3, 3), np.uint16)
    padded[1, 1, 1] = blocks.ensure("smooth_sand")
    dark = relit(mesh_voxels(padded, blocks), (-15, 2, 0, 0), blocks.tables.color)
    assert np.unique(dark.smooth.vertices["light"], axis=0).tolist() == [[0, 34, 0, 0]]


def test_the_ground_beside_a_piece_keeps_its_shape(make_yard):
    yard = make_yard()
    world, places = yard.world, np.random.default_rng(0).uniform(-3, 3, (50, 3)) * (1, 1, 0) + (0, 0, 0.7)
    island = boulder(world, (0.3, 0.4, 3.6))
    before = world.query.raycast_many(places, (0, 0, -1)).points
    yard.debris.detach(island)
    assert np.array_equal(world.query.raycast_many(places, (0, 0, -1)).points, before)
    assert (world.density[-6:6, -6:6, 2:9] == -1).all()


def test_a_crumb_and_a_piece_of_both_kinds_come_to_rest(make_yard):
    yard = make_yard()
    yard.world.density[5, 5, 4] = 0.02
    yard.world[-4:-1, -4:-1, 4], yard.world[-3, -3, 5] = "smooth_sand", "brick"
    pieces = yard.debris.detach_all(yard.world.query.islands(*AROUND))
    yard.until(lambda: all(piece.at_rest for piece in pieces))
    assert [0.2 < piece.position[2] < 1.1 for piece in pieces] == [True, True]


def test_a_piece_keeps_its_density_in_a_save(make_yard, tmp_path):
    yard = make_yard(path=tmp_path / "world.db")
    island, whole = boulder(yard.world), yard.world.density[BOX]
    yard.debris.detach(island)
    yard.world.close()
    yard = make_yard(path=tmp_path / "world.db", lay=False)
    yard.world.blocks.ensure("smooth_dirt"), yard.world.blocks.ensure("smooth_sand")
    yard.world.settle()
    (piece,) = yard.debris.pieces
    yard.debris.solidify(piece)
    assert np.array_equal(yard.world.density[BOX], whole)
    raw = zlib.decompress(piece.density)
    for piece.density in (b"x", zlib.compress(raw[1:]), zlib.compress(b"\xff" + raw[1:])):
        with pytest.raises(ValueError, match="its densities"):
            contents_of(piece, yard.world.blocks)


def test_a_failed_detach_or_landing_leaves_the_density_as_it_was(make_yard, monkeypatch):
    yard = make_yard()
    world, bare = yard.world, yard.world.density[BOX]
    island, whole = boulder(world), world.density[BOX]
    with monkeypatch.context() as patch:
        patch.setattr("voxelecs.features.debris.simulation.PendingSwap", lambda *arguments: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            yard.debris.detach(island)
    assert np.array_equal(world.density[BOX], whole)
    piece = yard.debris.detach(island)
    with monkeypatch.context() as patch:
        patch.setattr(esper, "delete_entity", lambda *entity, **options: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            yard.debris.solidify(piece)
    assert np.array_equal(world.density[BOX], bare)
