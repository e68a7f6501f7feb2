"""NodePaths, and Panda3D's own files."""

from pathlib import Path

import numpy as np
import panda3d
import pytest
from direct.actor.Actor import Actor
from panda3d import core

from tests.support.meshes import BLUE, GREEN, QUARTERS, RED, SQUARE, filled, picture
from voxelecs import Model, model_node
from voxelecs.features.voxelizing.voxelize import voxelize


def square(kind=core.GeomTrifans, corners=(0, 1, 2, 3), color=(1, 1, 1, 1), layout="get_v3c4t2"):
    data = core.GeomVertexData("square", getattr(core.GeomVertexFormat, layout)(), core.Geom.UH_static)
    data.set_num_rows(4)
    writers = [core.GeomVertexWriter(data, name) for name in ("vertex", "color", "texcoord")]
    for x, y, z in SQUARE[0]:
        writers[0].set_data3(x, y, z)
        writers[1].set_data4(color)
        writers[2].set_data2(x, y)
    primitive, geom, node = kind(core.Geom.UH_static), core.Geom(data), core.GeomNode("square")
    for corner in corners:
        primitive.add_vertex(corner)
    primitive.close_primitive()
    geom.add_primitive(primitive)
    node.add_geom(geom)
    return core.NodePath(node)


def texture(pixels):
    made = core.Texture()
    made.setup_2d_texture(2, 2, core.Texture.T_unsigned_byte, core.Texture.F_rgba)
    made.set_ram_image_as(np.ascontiguousarray(pixels[::-1]).tobytes(), "RGBA"[: pixels.shape[2]])
    return made


@pytest.mark.parametrize(
    ("kind", "corners"),
    [
        (core.GeomTriangles, (0, 1, 2, 0, 2, 3)),
        (core.GeomTristrips, (0, 1, 3, 2)),
        (core.GeomTrifans, range(4)),
    ],
)
def test_lists_strips_and_fans(kind, corners):
    assert len(voxelize(square(kind, corners), 8)) == 64


@pytest.mark.parametrize("layout", ["get_v3c4t2", "get_v3cpt2"])
def test_vertex_colours_a_flat_colour_a_material_and_a_colour_scale(layout):
    node = square(color=(1, 0.2, 0, 1), layout=layout)
    assert (picture(voxelize(node, 2)) == (255, 51, 0)).all()
    node.set_color(0, 1, 1, 1)
    assert (picture(voxelize(node, 2)) == (0, 255, 255)).all()
    node.reparent_to(parent := core.NodePath("parent"))
    parent.set_color_scale(1, 0.4, 1, 1)
    assert (picture(voxelize(node, 2)) == (0, 102, 255)).all()
    material = core.Material()
    material.set_diffuse((1, 1, 0, 1))
    node.set_material(material)
    assert (picture(voxelize(parent, 2)) == (255, 102, 0)).all()


def test_a_texture_with_its_matrix_and_wrap_mode():
    node, stage, normals = square(), core.TextureStage("color"), core.TextureStage("normals")
    normals.mode, normals.sort = core.TextureStage.M_normal, -1
    node.set_texture(normals, texture(QUARTERS // 2))
    node.set_texture(stage, image := texture(QUARTERS))
    assert np.array_equal(picture(voxelize(node, 2)), QUARTERS)
    node.set_tex_offset(stage, 0.5, 0)
    assert np.array_equal(picture(voxelize(node, 2)), QUARTERS[:, ::-1])
    image.set_wrap_u(core.SamplerState.WM_clamp)
    assert np.array_equal(picture(voxelize(node, 2)), QUARTERS[:, [1, 1]])


@pytest.mark.parametrize(
    ("mode", "count"), [("M_none", 16), ("M_binary", 12), ("M_alpha", 12), ("M_dual", 12)]
)
def test_transparency_cuts_out(mode, count):
    node = square()
    node.set_texture(texture(np.dstack([QUARTERS, np.uint8([[0, 255], [255, 255]])])))
    node.set_transparency(getattr(core.TransparencyAttrib, mode))
    assert len(voxelize(node, 4)) == count


def test_instances_are_placed_and_hidden_nodes_left_out_and_nothing_changes():
    root, shared = core.NodePath("root"), square()
    holders = [root.attach_new_node(str(x)) for x in range(6)]
    for x, (holder, color) in enumerate(zip(holders, [RED, BLUE, GREEN, BLUE, BLUE, BLUE], strict=True)):
        shared.instance_to(holder)
        holder.set_x(x)
        holder.set_color(*np.divide(color, 255))
    holders[1].hide()
    holders[4].stash()
    holders[5].hide()
    root.set_h(90)
    before = root.encode_to_bam_stream()
    assert picture(voxelize(root, 4))[::-1, 0].tolist() == [list(RED), [-1] * 3, list(GREEN), list(BLUE)]
    assert root.encode_to_bam_stream() == before


def test_only_the_nearest_level_of_detail_and_the_chosen_child_count():
    detail, switch = core.LODNode("detail"), core.SwitchNode("switch")
    detail.add_switch(100, 10)
    detail.add_switch(10, 0)
    switch.set_visible_child(1)
    for parent in map(core.NodePath, (detail, switch)):
        square(color=(1, 0, 0, 1)).copy_to(parent).set_scale(2)
        square(color=(0, 0, 1, 1)).reparent_to(parent)
        assert (picture(voxelize(parent, 4)) == BLUE).all()


def test_a_mirrored_node_is_mirrored():
    model = Model([(0, 0, 0), (1, 0, 0), (2, 0, 0), (0, 1, 0), (0, 0, 1)], RED)
    node = model_node(model)
    assert np.array_equal(filled(voxelize(node, 3)), filled(model))
    node.set_sx(-1)
    assert np.array_equal(filled(voxelize(node, 3)), filled(model)[::-1])


def test_an_actor_is_taken_in_its_pose():
    models = core.Filename.from_os_specific(str(Path(panda3d.__file__).parent / "models"))
    actor = Actor(f"{models}/panda-model.egg.pz", {"walk": f"{models}/panda-walk4.egg.pz"})
    poses = []
    for frame in (0, 15):
        actor.pose("walk", frame)
        poses.append(voxelize(actor, 16).cells.tolist())
    actor.cleanup()
    assert poses[0] != poses[1]


def test_a_shipped_model_loads_without_the_caches():
    path = Path(panda3d.__file__).parent / "models" / "smiley.egg.pz"
    model = voxelize(path, 16, solid=True)
    assert model.size == (16, 16, 16)
    assert len(model.palette.materials) > 10
    assert not core.ModelPool.has_model(core.Filename.from_os_specific(str(path)))


@pytest.mark.parametrize("node", [core.NodePath(), core.NodePath("bare"), square(core.GeomPoints, [0])])
def test_a_node_without_triangles_is_refused(node):
    with pytest.raises(ValueError, match=r"empty|no triangles"):
        voxelize(node, 8)


def test_the_limit_on_parts_counts_each_instance(monkeypatch):
    monkeypatch.setattr("voxelecs.features.voxelizing.panda_reader.MAX_PARTS", 3)
    root, card = core.NodePath("root"), core.NodePath(core.CardMaker("card").generate())
    for _ in range(4):
        card.instance_to(root.attach_new_node("place"))
    with pytest.raises(ValueError, match="4 parts"):
        voxelize(root, 4)
