"""Locks that a fork cannot leave held."""

# Fork handlers run last to first. So this import makes a fork take the lock of `logging` only after
# the wait below, during which other threads may need it.
import logging  # noqa: F401
import sys
import threading
import time
import weakref
from functools import cached_property
from typing import Any

from ortcy._system import after_fork, before_fork

LONGEST_WAIT_SECONDS = 10

# Unlike a WeakSet, a plain set can be copied while another thread adds to it.
_locks: set[weakref.ref[Any]] = set()


def new_lock() -> "threading.RLock":
    """Makes a reentrant lock, which a forked child never finds held by a thread that it lacks.

    A fork waits a while for the lock to be free. The holder may be importing a module or loading
    a model, and so have locks of Python's or onnxruntime's, which no one can reset.
    """
    lock = threading.RLock()
    _locks.add(weakref.ref(lock, _locks.discard))
    return lock


def _live_locks() -> list[Any]:
    return [lock for reference in _locks.copy() if (lock := reference()) is not None]


def _wait_for_holders() -> None:
    deadline = time.monotonic() + LONGEST_WAIT_SECONDS
    for lock in _live_locks():
        if lock.acquire(timeout=max(deadline - time.monotonic(), 0)):
            lock.release()


def _free_in_child() -> None:
    for lock in _live_locks():
        if not lock._is_owned():
            lock._at_fork_reinit()  # as `logging` does with its locks


def _free_cached_properties() -> None:
    """Before Python 3.12, each cached_property has one lock for all instances of its class."""
    modules = [module for name, module in sys.modules.items() if name.startswith("ortcy.")]
    for kind in (item for module in modules for item in vars(module).values()):
        for member in vars(kind).values() if isinstance(kind, type) else ():
            if isinstance(member, cached_property):
                vars(member)["lock"] = threading.RLock()


before_fork(_wait_for_holders)
after_fork(_free_in_child)
if sys.version_info < (3, 12):
    after_fork(_free_cached_properties)
