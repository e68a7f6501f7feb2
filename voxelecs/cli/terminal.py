"""What the commands print: progress, and text that came from a file."""

from __future__ import annotations

import sys
import time


def printable(text: str) -> str:
    """Escapes control characters, with which a file could move the cursor or give the terminal orders."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


class Progress:
    """Call it with a fraction. Work that ends quickly prints nothing."""

    def __init__(self, label: str) -> None:
        self._label = label
        self._in_place = sys.stderr.isatty()
        self._gap = 0.2 if self._in_place else 2.0
        self._next = time.monotonic() + self._gap
        self._shown = False

    def __call__(self, fraction: float) -> None:
        if time.monotonic() >= self._next or (fraction >= 1 and self._shown):
            self._next, self._shown = time.monotonic() + self._gap, True
            end = "\r" if self._in_place and fraction < 1 else "\n"
            print(f"{self._label}: {fraction:4.0%}", end=end, file=sys.stderr, flush=True)
