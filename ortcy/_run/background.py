"""Runs that do not block their caller."""

import asyncio
import sys
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from ortcy._run.watchdog import Limit
from ortcy._system import after_fork
from ortcy.errors import RunCancelled

Run = Callable[[], list[Any]]


def _new_pool() -> None:
    """Its threads start on demand, up to a bound. A forked child has none of its parent's."""
    global _pool
    _pool = ThreadPoolExecutor(thread_name_prefix="ortcy run")


_pool: ThreadPoolExecutor
_new_pool()
after_fork(_new_pool)


def snapshot(argument: object) -> object:
    """A copy of a dict or list, which its caller may refill before the run has read it."""
    return argument.copy() if isinstance(argument, dict | list) else argument


async def run_awaited(run: Run, limit: Limit) -> list[Any]:
    def work() -> list[Any]:
        try:
            return run()
        except StopIteration as error:  # a future cannot hold it, and would never end
            raise RuntimeError("an operator raised StopIteration") from error

    try:
        return await asyncio.to_thread(work)
    except asyncio.CancelledError:
        limit.stop(RunCancelled("the task that awaited the run was cancelled"))
        raise


def run_with_callback(
    run: Run, callback: Callable[[list[Any], Any, str], object], user_data: Any
) -> None:
    """InferenceSession's way: the callback gets the results, `user_data`, and an error or ""."""

    def work() -> None:
        try:
            results, message = run(), ""
        except Exception as error:
            results, message = [], str(error)
        try:
            callback(results, user_data, message)
        except Exception:  # which the pool would keep to itself
            threading.excepthook(
                threading.ExceptHookArgs([*sys.exc_info(), threading.current_thread()])
            )

    _pool.submit(work)
