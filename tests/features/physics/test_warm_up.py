import esper
import pytest

from voxelecs import Body, FirstPerson, tick
from voxelecs.features.physics.kernels import bodies, islands, materials, paths, rays, search, sweep

KERNELS = (
    bodies.step_bodies,
    islands.find_islands,
    materials.current_at,
    paths.advance,
    rays.cast_ray,
    rays.cast_rays,
    search.scan,
    search.scan_on_worker,
    sweep.move_box,
)
BOX = (0, 0, -2), (2, 2, 2)
USES = {
    "raycast": lambda query: (query.raycast((0, 0, 2), (0, 0, -1)), query.line_of_sight(*BOX)),
    "raycast_many": lambda query: query.raycast_many_async((0, 0, 2), (0, 0, -1)).result(),
    "find": lambda query: (query.find("stone", *BOX), query.count_near("stone", (0, 0, 0), 2)),
    "find_async": lambda query: query.count_async("stone", *BOX).result(),
    "move_box": lambda query: query.move_box(*BOX, (1, 0, 0)),
    "islands": lambda query: (query.islands(*BOX), query.islands_async(*BOX).result()),
    "current_at": lambda query: query.current_at((0, 0, 0)),
    "find_path": lambda query: query.find_path((0, 0, 0), (3, 0, 0)).result(),
}


@pytest.fixture
def world(make_world):
    return make_world()


@pytest.fixture
def loaded(world, monkeypatch):
    """The query kernels that have been loaded since the world was made, which may load the player's."""
    loaded, compiled = set(), {kernel: kernel.warm_up() for kernel in KERNELS}
    for kernel in KERNELS:

        def load(kernel=kernel):
            loaded.add(kernel)
            return compiled[kernel]

        monkeypatch.setattr(kernel, "warm_up", load)
        monkeypatch.setattr(kernel, "load", load)
        monkeypatch.setattr(kernel, "_compiled", None)
    return loaded


@pytest.mark.parametrize("name", USES)
def test_warming_up_a_query_loads_just_what_it_uses(world, loaded, name):
    query = world.query
    USES[name](query)
    used = set(loaded)
    loaded.clear()
    query.warm_up(name)
    assert loaded == used != set()


def test_warming_up_with_no_name_loads_all_and_with_a_wrong_one_none(world, loaded):
    query = world.query
    with pytest.raises(ValueError, match=r"find_path.*'rays'"):
        query.warm_up("find", "rays")
    assert not loaded
    query.warm_up()
    assert loaded == set(KERNELS)


def test_a_body_compiles_when_it_is_made_and_not_in_a_tick(world, loaded):
    body = Body(world, (0, 0, 3))
    ahead = set(loaded)
    esper.create_entity(body)
    tick(0.1)
    assert body.position[2] < 3
    assert loaded == ahead


def test_a_players_first_aim_compiles_nothing(world, base, loaded):
    player = FirstPerson(world, base)
    ahead = set(loaded)
    player.pitch = -80
    assert player.aim().name == "stone"
    assert loaded == ahead
