"""`Signal`: a list of handlers. esper's own handlers are weak references, so a lambda never fires there."""

import inspect
import logging
from collections.abc import Callable
from typing import Any, Generic, TypeVar

from voxelecs.interrupts import raise_later, runs_game_code

_E = TypeVar("_E")
_H = TypeVar("_H", bound=Callable[..., object])
log = logging.getLogger("voxelecs")


@runs_game_code
def call_and_log(fn: Callable[[Any], object], event: object) -> None:
    """Call a handler from the middle of an edit or a save, which its exception must not interrupt."""
    try:
        fn(event)
    except KeyboardInterrupt as error:
        raise_later(error)
    except Exception:
        log.exception("%s raised", getattr(fn, "__qualname__", fn))


def takes_one_argument(fn: Callable[..., object], follow_wrapped: bool = True) -> bool:
    try:
        inspect.signature(fn, follow_wrapped=follow_wrapped).bind(None)
    except (TypeError, ValueError) as error:
        return isinstance(error, ValueError)  # some built-ins publish no signature
    return True


class Signal(Generic[_E]):
    """Handlers that are called on the main thread, in the order of connecting, with one event.

    Attributes:
        handlers: The connected functions. Test it to skip making an event that nobody would get.
    """

    def __init__(self, call: Callable[[Callable[[_E], object], _E], None] = call_and_log) -> None:
        self._call = call
        self.handlers: tuple[Callable[[_E], object], ...] = ()

    def connect(self, fn: _H) -> _H:
        """Call `fn(event)` from now on. It is kept alive, and returned, so this works as a decorator.

        Connecting it again changes nothing.
        """
        if not callable(fn):
            raise TypeError(f"fn must be callable, not {fn!r}")
        if not takes_one_argument(fn, follow_wrapped=False):
            raise TypeError(f"fn must take one argument, the event, not {inspect.signature(fn)}")
        if fn not in self.handlers:
            self.handlers += (fn,)
        return fn

    def disconnect(self, fn: Callable[[_E], object]) -> None:
        """Stop calling `fn`. It is harmless if `fn` is not connected."""
        self.handlers = tuple(handler for handler in self.handlers if handler != fn)

    def emit(self, event: _E) -> None:
        """Call each handler. One that raises does not stop the others."""
        for handler in self.handlers:
            if handler in self.handlers:  # an earlier one may have disconnected it
                self._call(handler, event)


# `Persistent()` knows no world. By this, the worlds of its esper context learn to save entities.
persistent_made: Signal[None] = Signal(lambda handler, event: handler(event))  # type: ignore[arg-type]
