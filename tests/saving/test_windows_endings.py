"""Ctrl-Break, closing the console, and children of `multiprocessing`, which Windows starts by spawn."""

import sys

import pytest

from tests.support import endings

pytestmark = pytest.mark.skipif(sys.platform != "win32", reason="only Windows has console events")


@pytest.mark.parametrize(
    ("scene", "exit_code"),
    [
        ("returns", 0),
        ("outlived_by_a_thread", 0),
        ("returns_while_a_thread_is_in_a_batch", 0),
        ("console_closed", 3),
        ("console_closed_while_waiting_in_a_batch", 3),
        ("ctrl_break_while_waiting", 3),
        ("terminated_in_a_batch", 3),
        ("terminated_in_a_tick", 3),
        ("terminated_while_stuck", 3),
        ("terminated_while_another_thread_edits", 3),
        ("exits_from_its_own_handler", 7),
    ],
)
def test_a_world_is_saved_and_the_process_ends_as_it_would_have(tmp_path, scene, exit_code):
    outcome = endings.outcome(getattr(endings, scene), tmp_path)
    assert outcome == {"exit": exit_code, "finished": "brick", "unfinished": ["air", "air"]}


def test_an_edit_in_which_ctrl_break_comes_is_saved_whole(tmp_path):
    outcome = endings.outcome(endings.terminated_in_an_edit, tmp_path)
    assert outcome == {"exit": 3, "finished": "brick", "unfinished": ["log", "log"]}
