"""Runs that do not block their caller."""

import asyncio
import threading
from collections.abc import Callable
from typing import Any

from ortcy._run.watchdog import Limit
from ortcy.errors import RunCancelled

Run = Callable[[], list[Any]]


def snapshot(argument: object) -> object:
    """Callers refill one dict or list for each request, before the last run has read it."""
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
        limit.control.stop(RunCancelled("the task that awaited the run was cancelled"))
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
        callback(results, user_data, message)

    threading.Thread(target=work, name="ortcy run").start()
