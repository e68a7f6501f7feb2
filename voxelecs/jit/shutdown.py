"""Keeps a thread that is still compiling from crashing the process at exit. It does not import numba."""

import sys

# One call into LLVM takes a second or so; this only guards against a lock that is never released.
_LOCK_TIMEOUT_SECONDS = 20.0


class CompilerStop:
    """Blocks any thread that is still compiling at exit, between two of its calls into LLVM.

    LLVM runs without the GIL, so such a call would go on while the process destroys LLVM's globals, and
    crash it. llvmlite holds a lock around each call, so this takes that lock and never releases it.

    Pass an instance as an argument to an `atexit` hook that sets `exiting`. The lock is taken when `atexit`
    drops the instance, which is after every hook has run, because a hook may still need to compile.
    """

    exiting = False

    def __del__(self) -> None:
        if self.exiting:
            lock: object = sys.modules.get("llvmlite.binding.ffi")
            for name in ("lib", "_lock", "_lock"):
                lock = getattr(lock, name, None)
            if hasattr(lock, "acquire"):
                lock.acquire(timeout=_LOCK_TIMEOUT_SECONDS)
