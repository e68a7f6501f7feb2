"""Undo and redo of edits that were made to blocks before they broke loose."""

import pytest

from tests.support.debris import BOX


def traces(world):
    return world[-4:4, -4:4, 0:12].any(), (0, 0, 6) in world.data


@pytest.mark.parametrize("undone_first", range(4))
@pytest.mark.parametrize("name", ["door", "gate"])
def test_a_change_of_state_or_data_leaves_no_copy_of_a_block_that_has_gone(yard, name, undone_first):
    world = yard.world
    world[0, 0, 5], world[0, 0, 6] = "brick", world.blocks.ensure(name)
    world.data[0, 0, 6] = "brass key"
    world.set_state((0, 0, 6), open=True)
    world.data[0, 0, 6] = "iron key"
    for _ in range(undone_first):
        world.undo()
    yard.drop()
    for travel in (world.redo, world.undo, world.redo):
        while travel():
            assert traces(world) == (False, False)


def test_the_rest_of_such_an_edit_and_what_was_there_earlier_still_come_back(yard):
    world, blocks = yard.world, yard.world.blocks
    furnace, lit = blocks.ensure("furnace"), blocks.state(blocks["furnace"], lit=True)
    world[0, 0, 6] = blocks.ensure("chest")
    world.data[0, 0, 6] = "gold"
    world[0, 0, 6] = world[0, 0, 0] = furnace
    with world.batch():
        world[0, 0, 0] = world[0, 0, 6] = lit
    yard.drop()
    world.undo()
    assert (world[0, 0, 0], world[0, 0, 6]) == (furnace, 0)
    world.undo(), world.undo()
    assert (world[0, 0, 6], world.data[0, 0, 6]) == (blocks["chest"], "gold")
    assert world.query.count("furnace", *BOX) == 0
