"""One thread that stops runs whose time is up, or whose RunOptions say `terminate`."""

import math
import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ortcy._run.runner import Control
from ortcy.errors import RunCancelled, RunTimeout

# onnxruntime's RunOptions belong to its own copy of the runtime, so they can only be polled.
POLL_SECONDS = 0.002


class Limit:
    """What may stop one run. Its time starts when it is made."""

    def __init__(self, timeout: float | None, run_options: Any) -> None:
        if timeout is not None and not hasattr(timeout, "__float__"):
            raise TypeError(f"timeout is {timeout!r}; it must be a number of seconds, or None")
        if timeout is not None and not timeout >= 0:
            raise ValueError(f"timeout is {timeout}; it must be a number of seconds, or None")
        if run_options is not None and not hasattr(run_options, "terminate"):
            raise TypeError(f"run_options must be a RunOptions, not {type(run_options).__name__}")
        self.control = Control()
        self.timeout = timeout
        self.deadline = math.inf if timeout is None else time.monotonic() + timeout
        self.run_options = run_options

    def enforce(self, now: float) -> float:
        """Stops the run if that is due. Returns when to look again."""
        if self.run_options is not None and self.run_options.terminate:
            self.control.stop(RunCancelled("the run was stopped by its RunOptions.terminate"))
        elif now >= self.deadline:
            self.control.stop(RunTimeout(f"the run outlasted its timeout of {self.timeout} s"))
        elif self.run_options is None:
            return self.deadline
        else:
            return min(self.deadline, now + POLL_SECONDS)
        return math.inf


class _Watchdog:
    def __init__(self) -> None:
        self.reset()
        os.register_at_fork(after_in_child=self.reset)

    def reset(self) -> None:
        self._changed = threading.Condition()
        self._limits: set[Limit] = set()
        self._wakes_at = math.inf
        self._started = False

    def _patrol(self) -> None:
        with self._changed:
            while True:
                now = time.monotonic()
                self._wakes_at = min((x.enforce(now) for x in self._limits), default=math.inf)
                self._changed.wait(min(self._wakes_at - now, threading.TIMEOUT_MAX))

    @contextmanager
    def watching(self, limit: Limit) -> Iterator[Control]:
        due = limit.enforce(time.monotonic())
        with self._changed:
            self._limits.add(limit)
            if due < self._wakes_at:
                if not self._started:
                    threading.Thread(
                        target=self._patrol, name="ortcy watchdog", daemon=True
                    ).start()
                    self._started = True
                self._changed.notify()
        try:
            yield limit.control
        finally:
            with self._changed:
                self._limits.discard(limit)


watching = _Watchdog().watching
