"""Loggers that are turned off, and the clock that is read only for them."""

import logging
import sys
import time
from functools import partial
from types import FrameType
from typing import Any

from ortcy._importers.tracing.bytecode import is_failing, listing_of
from ortcy._importers.tracing.guards import Guard
from ortcy._importers.tracing.opaque import Opaque
from ortcy._importers.tracing.summaries import Summary
from ortcy._importers.tracing.trace import current, expect

_LEVELS = {name: getattr(logging, name.upper()) for name in ("debug", "info", "warning", "error")}
_LEVELS |= {"exception": logging.ERROR, "critical": logging.CRITICAL}
_TIMERS = ("time", "perf_counter", "monotonic", "process_time")
WRITES = "writes to a logger whose level"
_READS_CLOCK = "uses the module time"


class Log(Opaque):
    """Stands for a logger. Each call of the model looks whether its levels are still off."""

    def __init__(self, logger: Any, guards: list[Guard], has_real_values: bool = False) -> None:
        super().__init__("looks into a logger")
        expect(is_logger(logger), "writes to a logger of its own class")
        self._logger, self._guards, self._has_real_values = logger, guards, has_real_values

    def _is_enabled(self, level: int) -> bool:
        read = partial(self._logger.isEnabledFor, level)
        name, is_enabled = f"{self._logger.name}.isEnabledFor({level})", bool(read())
        # Loggers that were not made by `getLogger` may share a name.
        if not any(x.name == name and x.read.func == read.func for x in self._guards):  # type: ignore[attr-defined]
            self._guards.append(Guard(name, read, is_enabled, is_enabled, False))
        return is_enabled

    def _guard_levels(self, methods: set[str]) -> None:
        """Adds the guards for some methods before their first call."""
        for name, level in _LEVELS.items():
            if methods & {name, "log", "isEnabledFor"}:
                self._is_enabled(level)

    def _drop(self, frame: FrameType, level: int) -> None:
        # The library writes the record of an error. But code for real values may catch that.
        if is_failing(frame) and not self._has_real_values:
            return
        expect(not self._is_enabled(level), f"{WRITES} {logging.getLevelName(level)} is enabled")
        messages, index = current.get().messages, listing_of(frame.f_code).index_in(frame)
        for key, (receiver, _) in list(messages.items()):
            if key[0] is frame and receiver == index:
                del messages[key]

    def __bool__(self) -> bool:
        return True

    def __getattr__(self, name: str) -> Any:
        if name in _LEVELS:
            return lambda *_, **__: self._drop(sys._getframe(1), _LEVELS[name])
        if name == "log":
            return lambda level, *_, **__: self._drop(sys._getframe(1), level)
        return self._is_enabled if name == "isEnabledFor" else super().__getattr__(name)


class _Logging(Log):
    """Stands for the module, whose functions write to the root logger."""

    def __getattr__(self, name: str) -> Any:
        if name == "getLogger":
            return lambda name=None: Log(logging.getLogger(name), self._guards)
        return _LEVELS[name.lower()] if name.isupper() else super().__getattr__(name)


class _Time(Opaque):
    """Stands for the module."""

    def __getattr__(self, name: str) -> Any:
        return _reading if name in _TIMERS else super().__getattr__(name)


def _reading() -> Summary:
    return Summary(_READS_CLOCK, is_finite=True)


def is_logger(value: Any) -> bool:
    return type(value) in (logging.Logger, logging.RootLogger)


def view_of(value: Any, guards: list[Guard]) -> Any:
    """Returns what stands for a logger, a timer or their modules, or else None."""
    if is_logger(value):
        return Log(value, guards)
    if value is logging:
        return _Logging(logging.root, guards)
    if value is logging.getLogger:
        return _Logging(logging.root, guards).getLogger
    if value is time:
        return _Time(_READS_CLOCK)
    return _reading if any(value is getattr(time, name) for name in _TIMERS) else None
