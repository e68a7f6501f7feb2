"""Signals that end a process, children of `multiprocessing`, and forks.

The scenes run in one other Python, which forks for each, so that only one start is paid for.
"""

import json
import os

import pytest

from tests.support.processes import python

pytestmark = pytest.mark.skipif(
    os.name != "posix", reason="it needs fork; test_windows_endings.py has the counterpart"
)


@pytest.fixture(scope="module")
def scenes(tmp_path_factory):
    return json.loads(python(tmp_path_factory.mktemp("scenes"), "tests.support.endings").stdout)


@pytest.mark.parametrize(
    ("scene", "exit_code"),
    [
        ("returns", 0),
        ("raises", 1),
        ("terminated", -15),
        ("hung_up", -1),
        ("terminated_in_a_batch", -15),
        ("terminated_in_a_tick", -15),
        ("terminated_while_another_thread_edits", -15),
        ("terminated_as_it_forks", -15),
        ("terminated_while_stuck", -15),
        ("terminated_after_asyncio_has_had_the_signal", -15),
        ("outlived_by_a_thread", 0),
        ("returns_while_a_thread_is_in_a_batch", 0),
        ("outlived_by_a_thread_that_waits_for_a_daemon", 0),
        ("hung_up_while_only_another_thread_has_a_save", -1),
        ("terminated_with_a_saving_handler_on_another_thread", -15),
        ("terminated_while_another_thread_closes_slowly", -15),
        ("terminated_after_another_worlds_save_raises", -15),
        ("closed_by_a_late_exit_hook", 0),
        ("exits_from_its_own_handler", 7),
    ],
)
def test_a_world_is_saved_and_the_process_ends_as_it_would_have(scenes, scene, exit_code):
    assert scenes[scene] == {"exit": exit_code, "finished": "brick", "unfinished": ["air", "air"]}


def test_an_edit_in_which_sigterm_comes_is_saved_whole(scenes):
    assert scenes["terminated_in_an_edit"] == {"exit": -15, "finished": "brick", "unfinished": ["log", "log"]}


def test_a_rule_that_sigterm_cuts_short_runs_when_the_world_is_next_opened(scenes):
    assert scenes["rule"] == [-15, "brick", "log"]


def test_a_handler_that_the_game_has_is_kept_and_ours_goes_with_the_last_world(scenes):
    assert scenes["handlers"] == {
        "ignored": "kept",
        "no path": "default",
        "open": "ours",
        "closed": "default",
    }


def test_a_child_that_ends_at_once_does_not_save_its_parents_world(scenes):
    assert scenes["early"] == [-15, 0]


def test_a_forked_child_is_refused_and_leaves_the_parents_file_alone(scenes):
    fork = scenes["fork"]
    for call in ("read", "write", "save", "backup", "note", "settle", "undo", "result"):
        assert "forked" in fork["refusals"][call], call
    assert "was open when this process was forked" in fork["refusals"]["open"]
    assert fork["own world"] == "lamp"
    assert fork["sigterm"] == "default"
    assert fork["files are as they were"]
    assert fork["reopened"] == ["brick", "log", "sand"]
