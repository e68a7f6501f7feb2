"""Runs the Python blocks of one Markdown page, in order and in one namespace: `run_page.py PAGE`."""

import logging
import re
import sys
import textwrap
from pathlib import Path

BLOCK = re.compile(r"^( *)```python[^\n]*\n(.*?)^\1```", re.MULTILINE | re.DOTALL)
FRAMES = 5


def blocks(page):
    """Each block, padded so that its lines have their numbers in the page."""
    text = page.read_text(encoding="utf-8")
    return [
        "\n" * text.count("\n", 0, match.start(2)) + textwrap.dedent(match[2])
        for match in BLOCK.finditer(text)
    ]


def stand_in_for_showbase():
    """Every `ShowBase()` is one small offscreen buffer, whose `run` returns after a few frames."""
    from direct.showbase import ShowBase as module

    from tests.support.graphics import open_offscreen

    shared = open_offscreen()
    shared.run = lambda: [shared.task_mgr.step() for _ in range(FRAMES)]

    class SharedBase(module.ShowBase):
        def __new__(cls, *args, **kwargs):
            shared.__class__ = cls
            return shared

        def __init__(self, *args, **kwargs):
            pass

    module.ShowBase = SharedBase


class HandlerErrors(logging.Handler):
    """An exception in a handler is only logged, and would pass unseen."""

    def __init__(self):
        super().__init__(logging.ERROR)
        self.messages = []

    def emit(self, record):
        if "raised in the tick" in record.getMessage():
            self.messages.append(self.format(record))


def main(page):
    sources = blocks(page)
    if any("ShowBase" in source for source in sources):
        stand_in_for_showbase()
    errors = HandlerErrors()
    logging.getLogger("voxelecs").addHandler(errors)
    namespace = {"__name__": "__main__"}
    for source in sources:
        exec(compile(source, str(page), "exec"), namespace)
    if errors.messages:
        sys.exit("\n".join(errors.messages))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
