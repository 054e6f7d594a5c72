"""pandas' methods that change the index of a table."""

from collections.abc import Callable
from typing import Any

from ortcy._importers.tracing.indexing import expect_own_frame, get_item, labels_of
from ortcy._importers.tracing.tables import Key, Table
from ortcy._importers.tracing.trace import expect


def _finished(table: Table, result: Table, inplace: bool) -> Table | None:
    if not inplace:
        return result
    expect_own_frame(table)
    table.before_writing()  # for pandas 2 keeps the Series that were read from it
    table.columns, table.labels = result.columns, result.labels
    table.has_new_index = result.has_new_index
    return None


def _set_index(frame: Table, keys: Any, *, drop: bool = True, inplace: bool = False) -> Any:
    names = keys if type(keys) is list else [keys]
    expect(frame.is_frame and all(type(x) is str for x in names), "makes an index of its own")
    key = Key(tuple(names), tuple(get_item(frame, names).columns))
    kept = get_item(frame, [x for x in labels_of(frame) if not (drop and x in names)])
    return _finished(frame, Table(kept.columns, 2, kept.labels, key), inplace)


def _reset_index(table: Table, *, drop: bool = False, inplace: bool = False) -> Any:
    result = Table(list(table.columns), table.ndim, list(labels_of(table)), True)
    if not drop:
        key = table.has_new_index
        expect(isinstance(key, Key) and table.is_frame, "looks at the index of the batch")
        assert isinstance(key, Key)
        result = Table([*key.columns, *table.columns], 2, [*key.labels, *labels_of(table)], True)
    return _finished(table, result, inplace)


METHODS: dict[str, Callable[..., Any]] = {"reset_index": _reset_index, "set_index": _set_index}
