from collections import Counter

import pytest

from tests.support.courses import course_world, run_round


@pytest.mark.parametrize("seeds", [range(3), pytest.param(range(3, 30), marks=pytest.mark.slow)])
def test_a_navigator_arrives_wherever_a_path_is_found_and_paths_are_found_wherever_a_plain_search_does(seeds):
    total = Counter()
    with course_world() as world:
        for seed in seeds:
            counts, faults = run_round(world, seed, oracle_every=4)
            assert not faults
            total += counts
    assert total["paths"] > total["courses"] / 2
    assert total["plain_paths"] > total["checked"] / 6
