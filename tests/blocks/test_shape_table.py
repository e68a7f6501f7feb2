"""A new shape costs its own rows, in the registry and in the mesher."""

import numpy as np

from voxelecs import Blocks, Shape
from voxelecs.meshing.greedy import templates


def add_slab(blocks, height):
    return blocks.add(f"slab {height}", shape=Shape.slab(height / 256))


def top_of(tables, block):
    shape = tables.shape[block]
    return tables.quads[tables.quad_start[shape] : tables.quad_start[shape + 1], :, 2].max() * 256


def test_new_shapes_rarely_move_the_arrays_and_never_change_those_that_a_job_holds():
    blocks, held = Blocks(), []
    for height in range(1, 201):
        block = add_slab(blocks, height)
        held.append((blocks.tables, [array.tobytes() for array in blocks.tables[7:15]]))
        assert top_of(blocks.tables, block) == height
    assert len({tables.quads.ctypes.data for tables, _ in held}) < 10
    for tables, contents in held:
        assert [array.tobytes() for array in tables[7:15]] == contents
        assert tables.shape.max() < len(tables.cover)


def test_a_copy_and_its_original_add_different_shapes_after_the_same_ones():
    original = Blocks()
    add_slab(original, 1)
    twin = original.copy()
    one, other = add_slab(original, 2), add_slab(twin, 3)
    assert (top_of(original.tables, one), top_of(twin.tables, other)) == (2, 3)
    assert not np.array_equal(templates.templates_of(original.tables), templates.templates_of(twin.tables))


def test_the_mesher_makes_each_quads_template_once(monkeypatch):
    counts, make = [], templates._make_templates
    monkeypatch.setattr(
        templates, "_make_templates", lambda *rows: counts.append(len(rows[0])) or make(*rows)
    )
    blocks = Blocks()
    for height in range(100, 160):
        older = blocks.tables
        add_slab(blocks, height)
        made = templates.templates_of(blocks.tables)
        assert np.array_equal(templates.templates_of(older), made[: len(older.quads)])
    tables = blocks.tables
    assert sum(counts) <= len(tables.quads) + 6  # the cube's may be made twice
    assert np.array_equal(made, make(tables.quads, tables.quad_face, tables.quad_side))
