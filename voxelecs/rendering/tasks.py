"""Ends Panda3D tasks without leaking their owners."""

from typing import Any


def end_task(task: Any) -> None:
    """Removes a task, and makes it let go of its function. Twice is harmless.

    An object that keeps a task of one of its own methods is in a cycle that Python's collector cannot see.
    """
    task.remove()
    task.set_function(_ended)


def _ended(task: Any) -> None:
    pass
