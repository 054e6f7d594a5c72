"""The methods of `frame.loc[mask, label]`, which are followed on all rows of the column."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from ortcy._importers.tracing import frames
from ortcy._importers.tracing.columns import Column
from ortcy._importers.tracing.indexing import Selection
from ortcy._importers.tracing.tables import Table
from ortcy._importers.tracing.trace import Intermediate, current, expect, waive_checks

_METHODS = "abs apply astype clip fillna map replace round add sub mul div"
_REASON = "picks some rows of the batch"


def on_rows(mask: Column, function: Callable[..., Any], /, *arguments: Any, **options: Any) -> Any:
    """Calls a function of tables, whose checks then hold only for the rows under the mask."""

    def whole(x: Any) -> Any:
        expect(not isinstance(x, Table), _REASON)
        return x.under(mask) if isinstance(x, Selection) else x

    arguments, options = tuple(map(whole, arguments)), {k: whole(x) for k, x in options.items()}
    checks, is_left_out = current.get().data.inputs.checks, ~mask.truths()
    first = len(checks)
    result = function(*arguments, **options)
    waive_checks(first, is_left_out)
    if isinstance(result, Intermediate):
        return _Members(mask, result)
    expect(isinstance(result, Table) and result.ndim == 1, _REASON)
    return Selection(mask, result)


class _Members(Intermediate):
    """Stands for an intermediate result of some rows, such as their `.str`."""

    reason = _REASON

    def __init__(self, mask: Column, whole: Any) -> None:
        self._mask, self._whole = mask, whole

    def __getattr__(self, name: str) -> Any:
        member = getattr(self._whole, name)
        if callable(member):
            return partial(on_rows, self._mask, member)
        return on_rows(self._mask, lambda: member)

    def __getitem__(self, key: Any) -> Any:
        return on_rows(self._mask, self._whole.__getitem__, key)


class Methods(Intermediate):
    """Has the methods of a selection."""

    reason = _REASON

    def __init__(self, selection: Selection) -> None:
        self._selection = selection

    def __getattr__(self, name: str) -> Any:
        selection = self._selection
        if name in ("str", "dt"):
            return on_rows(selection.mask, frames.ACCESSORS[name], selection)
        if name not in _METHODS.split():
            raise AttributeError(name)
        return partial(_method, name, selection)


def _method(name: str, selection: Selection, /, *arguments: Any, **options: Any) -> Selection:
    expect("inplace" not in options, _REASON)
    if name == "astype":
        selection = replace(selection, needs_cast=False)
    method = frames.METHODS[name]
    result: Selection = on_rows(selection.mask, method, selection, *arguments, **options)
    if name in ("map", "apply", "replace"):
        empty = selection.series.example()[:0]
        if name == "map" and not callable(arguments[0]):
            empty = empty.map(arguments[0])
        is_text = Column(empty.dtype).kind == "T"
        result.needs_cast = is_text != (result.series.columns[0].kind == "T")
    return result
