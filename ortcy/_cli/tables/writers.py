"""Writes tables. `encode` may run on any thread, and `write` takes its results in order."""

import json
import math
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from ortcy._cli.formats import Format
from ortcy._cli.tables.numbers import NUMBER
from ortcy._cli.tables.reader import Cells, bytes_of, holds_any
from ortcy._cli.terminal import about

_FORMULA = r"^(\s*[-+=@].|[\t\r])"
_ROW_GROUP_BYTES = 1 << 24


def table_of(columns: list[tuple[str, Any]], rows: int) -> Any:
    """Of named arrays, numpy's or Arrow's."""
    arrays = []
    for name, values in columns:
        if len(values) != rows:
            raise ValueError(f"the model gives {len(values)} values of {name} for {rows} rows")
        if isinstance(values, np.ndarray):
            values = pa.array(values, pa.string() if values.dtype.kind == "O" else None)
        arrays.append(values)
    return pa.record_batch(arrays, [name for name, _ in columns])


def _json_of(value: Any) -> str | None:
    if isinstance(value, dict):
        cells = ((name, (_json_of(cell) or "missing").strip('"')) for name, cell in value.items())
        value = ", ".join(f"{name}={cell}" for name, cell in cells)
    if isinstance(value, float):  # a table's integers are read as floats
        if math.isfinite(value):
            return repr(value).removesuffix(".0")
        value = str(value)
    return None if value is None else json.dumps(value, ensure_ascii=False, default=str)


def mixed_column(values: list[Any]) -> Cells:
    """Makes one column of numbers and texts, each of which keeps its type in JSON."""
    texts = pa.array(list(map(_json_of, values)), pa.string())
    return pa.ExtensionArray.from_storage(pa.json_(), texts)


def typed_column(values: Any, like: list[Any]) -> Cells:
    """Makes a column with the type of the values in `like`, and with nulls for NaN."""
    return pa.array(values, pa.array(like).type, from_pandas=True)


def _is_numeric(kind: Any) -> bool:
    tests = pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_boolean
    return any(test(kind) for test in tests)


def _dumped(cells: Cells) -> Cells:
    values = cells.to_pylist()
    texts = [v if v is None else json.dumps(v, ensure_ascii=False, default=str) for v in values]
    return pa.array(texts, pa.string())


def _as_text(cells: Cells) -> Cells:
    if cells.type == pa.json_():
        if not holds_any(cells.storage, b'"n'):
            return cells.storage
        texts = cells.storage.fill_null("null").to_pylist()
        return pa.array([json.loads(t) if t[0] in '"n' else t for t in texts], pa.string())
    if isinstance(cells.type, pa.BaseExtensionType):
        return pa.array([v if v is None else str(v) for v in cells.to_pylist()], pa.string())
    return _dumped(cells) if pa.types.is_nested(cells.type) else cells.cast(pa.string())


def _joined(*parts: Any) -> Cells:
    return pc.binary_join_element_wise(*parts, "", null_handling="replace")


class Writer:
    encode: Callable[..., Any]  # takes a table, and whether it is the first

    def __init__(self, sink: Any, kind: str, verbatim: bool) -> None:
        self._sink, self._kind, self._verbatim, self._lock = sink, kind, verbatim, threading.Lock()
        self.formulas = 0  # cells that were made inert

    def write(self, encoded: Any) -> None:
        self._sink.write(encoded)

    def finish(self) -> None:
        self.write(b"\n]\n" if self._kind == "json" else b"")


class _Delimited(Writer):
    def _inert(self, texts: Cells) -> Cells:
        is_number = pc.match_substring_regex(texts, rf"^ *{NUMBER} *$")
        is_formula = pc.and_not(pc.match_substring_regex(texts, _FORMULA), is_number)
        with self._lock:
            self.formulas += is_formula.true_count
        return pc.if_else(is_formula, _joined("'", texts), texts)

    def _lines(self, columns: list[Cells]) -> Any:
        options = pa.csv.WriteOptions(include_header=False, quoting_style="none")
        options.delimiter, sink = "\t" if self._kind == "tsv" else ",", pa.BufferOutputStream()
        for index, cells in enumerate(columns):
            if not _is_numeric(cells.type):
                texts = _as_text(cells)
                may_run = not self._verbatim and holds_any(texts, b"-+=@\t\r")
                columns[index] = self._inert(texts) if may_run else texts
                # A spreadsheet may split at any of these, and then find a formula behind it.
                if holds_any(texts, b'",;\t\r\n'):
                    options.quoting_style = "needed"
        pa.csv.write_csv(pa.record_batch(columns, [""] * len(columns)), sink, options)
        return sink.getvalue().to_pybytes()

    def encode(self, table: Any, is_first: bool) -> Any:
        names = [pa.array([name]) for name in table.schema.names if is_first]
        return (self._lines(names) if is_first else b"") + self._lines(table.columns)


class _Json(Writer):
    def _values(self, cells: Cells) -> Cells:
        if cells.type == pa.json_():
            return cells.storage
        if pa.types.is_floating(cells.type):
            cells = pc.if_else(pc.is_finite(cells), cells, None)
        texts = _as_text(cells)
        if _is_numeric(cells.type) or pa.types.is_nested(cells.type):
            return texts
        if holds_any(texts, b'"\\' + bytes(range(32))):
            return _dumped(texts)
        return pc.binary_join_element_wise('"', texts, '"', "")

    def encode(self, table: Any, is_first: bool) -> Any:
        parts: list[Any] = []
        for name, cells in zip(table.schema.names, table.columns, strict=True):
            key = json.dumps(name, ensure_ascii=False)
            parts += [f"{',' if parts else '{'}{key}:", self._values(cells).fill_null("null")]
        if self._kind == "jsonl":
            return bytes_of(_joined(*parts, "}\n"))
        content = bytes_of(_joined(",\n", *parts, "}"))
        return b"[" + content[1:] if is_first else content


class _Parquet(Writer):
    _file: Any = None

    def encode(self, table: Any, is_first: bool) -> Any:
        columns = [_as_text(c) if c.type == pa.json_() else c for c in table.columns]
        return pa.record_batch(columns, table.schema.names)

    def write(self, encoded: Any) -> None:
        if self._file is None:
            coded = [field.name for field in encoded.schema if not pa.types.is_floating(field.type)]
            self._file = pq.ParquetWriter(self._sink, encoded.schema, use_dictionary=coded)
            self._waiting: list[Any] = []
        elif sum(rows.nbytes for rows in self._waiting) > _ROW_GROUP_BYTES:
            self._file.write_table(pa.Table.from_batches(self._waiting))
            self._waiting.clear()
        self._waiting.append(encoded)

    def finish(self) -> None:
        self._file.write_table(pa.Table.from_batches(self._waiting))
        self._file.close()


class _Outlet:
    """Lets Arrow close its end, and write nothing more once the work has failed."""

    closed = False

    def __init__(self, file: BinaryIO, name: str) -> None:
        self.file: BinaryIO | None = file
        self._name = name

    def write(self, content: Any) -> None:
        if self.file:
            with about(self._name):
                self.file.write(content)
                self.file.flush()

    def close(self) -> None:
        pass


@contextmanager
def open_writer(file: BinaryIO, form: Format, verbatim: bool, name: str) -> Iterator[Writer]:
    outlet = _Outlet(file, name)
    sink = pa.PythonFile(outlet, "w")
    sink = pa.CompressedOutputStream(sink, form.codec) if form.codec else sink
    kinds = {"csv": _Delimited, "tsv": _Delimited, "parquet": _Parquet}
    writer = kinds.get(form.kind, _Json)(sink, form.kind, verbatim)
    try:
        yield writer
        writer.finish()
        sink.close()
    finally:
        outlet.file = None  # so that a part on standard output gets no trailer that makes it valid
