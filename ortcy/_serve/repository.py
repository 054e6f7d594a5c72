"""Opens the served models, and again whenever a file is replaced."""

import gc
import logging
import os
import threading
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from ortcy._importers.files import is_onnx
from ortcy._load.source import Source
from ortcy._serve.metrics import ModelMetrics
from ortcy._serve.model import Model, Rules
from ortcy.predictor import Predictor

logger = logging.getLogger("ortcy.serve")
Stamp = list[tuple[int, ...]]


def _stamp_of(path: str) -> Stamp:
    """Returns what changes with a file, or with the files of MLflow's folder."""
    try:
        files = sorted(Path(path).iterdir()) if os.path.isdir(path) else [Path(path)]
        return [(x.st_ino, x.st_size, x.st_mtime_ns, x.st_ctime_ns) for x in map(os.stat, files)]
    except OSError:
        return []


def in_memory(path: str) -> bytes | str:
    """Reads an ONNX file now. Explanations need it later, when it may have been overwritten."""
    if not (os.path.isfile(path) and is_onnx(path)):
        return path
    source = Source.of(path)
    return source.read() if len(source.files()) == 1 else path


class Repository:
    """Holds the current Model of each name in `models`. A request keeps the one that it began with.

    Args:
        sources: A Predictor or a path, by name.
        open_file: Makes a Predictor of a path.
        background: The argument of `Application`.
    """

    def __init__(
        self,
        sources: Mapping[str, Any],
        open_file: Callable[[str], Predictor],
        rules: Rules,
        background: Any,
    ) -> None:
        self._open_file, self._stopping = open_file, threading.Event()
        self._paths = {
            name: os.path.abspath(source)
            for name, source in sources.items()
            if not isinstance(source, Predictor)
        }
        self._tried = {name: _stamp_of(path) for name, path in self._paths.items()}
        self._seen, self._has_garbage = dict(self._tried), False
        self.models: dict[str, Model] = {}
        for name, source in sources.items():
            predictor = open_file(os.fspath(source)) if name in self._paths else source
            self.models[name] = Model(name, predictor, rules, ModelMetrics(), background)
        self._watcher: threading.Thread | None = None

    def _reload(self, name: str, path: str, stamp: Stamp) -> None:
        old = self.models[name]
        try:
            new = Model(name, self._open_file(path), old.rules, old.metrics, old.background)
        except Exception as error:  # a pickle can raise anything
            old.metrics.reloads["failed"] += 1
            logger.error("cannot reload %r, so the old model still serves: %s", path, repr(error))
            return
        if _stamp_of(path) == stamp:
            self.models[name] = new
            old.metrics.reloads["loaded"] += 1
            logger.info("reloaded %r", path)

    def poll(self) -> None:
        """Reloads each changed file that is as the last poll saw it, and so is complete."""
        if self._has_garbage:  # a model has reference cycles, and Python does not see its size
            self._has_garbage = False
            gc.collect()
        for name, path in self._paths.items():
            stamp = _stamp_of(path)
            if stamp == self._seen[name] != self._tried[name]:
                self._tried[name], self._has_garbage = stamp, True
                self._reload(name, path, stamp)
            self._seen[name] = stamp

    def watch(self, seconds: float) -> None:
        """Starts a thread that polls until `stop`."""

        def keep_polling() -> None:
            while not self._stopping.wait(seconds):
                self.poll()

        if self._paths and seconds:
            self._stopping.clear()
            self._watcher = threading.Thread(target=keep_polling, name="ortcy-reload", daemon=True)
            self._watcher.start()

    def stop(self) -> None:
        self._stopping.set()
        if self._watcher:
            self._watcher.join()
