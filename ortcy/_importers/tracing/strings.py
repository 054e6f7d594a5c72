"""What stands for `Series.str`. pandas defines each method, and Python is a shortcut for most."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial, reduce
from operator import methodcaller
from typing import Any

import numpy as np

from ortcy._importers.tracing import texts
from ortcy._importers.tracing.cached import Operation
from ortcy._importers.tracing.columns import Column, has_na, repeated, text_dtype
from ortcy._importers.tracing.tables import Table, astype, has_new_index
from ortcy._importers.tracing.trace import Intermediate, expect
from ortcy._ir.ops import INT64, TEXT

Shortcut = Callable[[Any], Any] | None
_TESTS = "isalnum isalpha isdecimal isdigit islower isnumeric isspace istitle isupper"
_CASES = "lower upper title capitalize swapcase casefold"
# The kind of each method's results. "L" is for lists.
_KINDS = dict.fromkeys(f"{_TESTS} contains startswith endswith match fullmatch".split(), "b")
_KINDS |= dict.fromkeys(("len", "count", "find", "rfind"), "f")
_KINDS |= dict.fromkeys(("split", "rsplit", "findall"), "L")
_KINDS |= dict.fromkeys(f"{_CASES} strip lstrip rstrip removeprefix removesuffix".split(), "T")
_KINDS |= dict.fromkeys(("replace", "slice", "get", "zfill", "pad", "normalize", "join"), "T")
_KINDS |= dict.fromkeys(("ljust", "rjust", "center", "slice_replace"), "T")
# What Python and Arrow may read in two ways.
_UNPORTABLE = re.compile(r"\{,|\[:|\\[^dDsSwWb\W]|\(\?(?!:|P<)|[*+?}]\+|[^ -~]")
_SETTINGS = (type(None), bool, int, float, str, tuple, re.Pattern)


def _regex(pat: Any, case: bool | None = True, flags: int = 0) -> Any:
    """Returns None for a pattern that only pandas should be trusted with."""
    is_portable = isinstance(pat, str) and not flags and not _UNPORTABLE.search(pat)
    return re.compile(pat, re.IGNORECASE if case is False else 0) if is_portable else None


def _has_width(regex: Any) -> bool:
    """Whether it is unlikely ever to match nothing, which the two count in different ways."""
    return bool(regex) and not regex.search("") and r"\b" not in regex.pattern


def _contains(
    pat: Any, case: bool = True, flags: int = 0, na: Any = None, regex: bool = True
) -> Shortcut:
    compiled = _regex(pat if regex else re.escape(pat), case, flags)
    return compiled and (lambda x: compiled.search(x) is not None)


def _count(pat: Any, flags: int = 0) -> Shortcut:
    regex = _regex(pat, True, flags)
    is_plain = _has_width(regex) and "^" not in pat.replace("[^", "")
    return (lambda x: len(regex.findall(x))) if is_plain else None


def _replace(
    pat: Any, repl: Any, n: int = -1, case: Any = None, flags: int = 0, regex: bool = False
) -> Shortcut:
    compiled = _regex(pat if regex else re.escape(pat), case, flags)
    is_plain = _has_width(compiled) and n == -1 and "\\" not in repl
    return partial(compiled.sub, repl) if is_plain else None


def _split(pat: Any = None, *, n: int = -1, regex: Any = None) -> Shortcut:
    if pat is None or (regex is False or (regex is None and len(pat) == 1)):
        return methodcaller("split", pat, n or -1)
    compiled = _regex(pat)
    is_plain = _has_width(compiled) and not compiled.groups
    return partial(compiled.split, maxsplit=max(n, 0)) if is_plain else None


def _get(i: int) -> Shortcut:
    return lambda x: x[i] if -len(x) <= i < len(x) else np.nan


def _slice(start: Any = None, stop: Any = None, step: Any = None) -> Shortcut:
    return (lambda x: x[start:stop]) if step is None else None


def _like_python(name: str) -> Callable[..., Shortcut]:
    return lambda *arguments, na=None: methodcaller(name, *arguments[:1])


_SHORTCUTS: dict[str, Callable[..., Shortcut]] = {
    **{name: _like_python(name) for name in f"{_TESTS} {_CASES} strip lstrip rstrip".split()},
    **{name: _like_python(name) for name in ("startswith", "endswith")},
    "len": lambda: len,
    "contains": _contains,
    "count": _count,
    "replace": _replace,
    "split": _split,
    "rsplit": lambda pat=None, *, n=-1: methodcaller("rsplit", pat, n or -1),
    "findall": lambda pat: (regex := _regex(pat)) and regex.findall,
    "join": lambda sep: sep.join,
    "get": _get,
    "slice": _slice,
}


def _operation(name: str, dtype: Any, *arguments: Any, **options: Any) -> Operation:
    are_settings = all(isinstance(x, _SETTINGS) for x in (*arguments, *options.values()))
    expect(are_settings, f"gives `str.{name}` an unusual argument")
    try:
        shortcut = _SHORTCUTS[name](*arguments, **options)
    except (KeyError, TypeError, re.error):  # pandas knows more methods and arguments
        shortcut = None
    return Operation(shortcut, lambda x: getattr(x.str, name)(*arguments, **options), dtype)


class Strings(Intermediate):
    """Stands for the `.str` of a Series of texts, or of the lists that `earlier` makes of them."""

    reason = "uses `str` in an unusual way"

    def __init__(self, series: Table, earlier: Operation | None = None) -> None:
        (column,) = series.columns
        self._has_na = has_na(column)
        expect(column.holds_text, f"takes a column of {column.dtype} for text")
        self._series, self._column = series, column
        self._earlier = [earlier] if earlier else []
        self._dtype = TEXT if earlier or column.kind != "T" else column.dtype

    def _result(self, operation: Operation, kind: str) -> Column:
        example = self._series.example().fillna("1") if self._column.kind == "T" else None
        dtype = INT64 if kind == "f" else TEXT
        expect(kind == "T" or not self._has_na, 'computes nullable numbers of a "string" column')
        for each in (*self._earlier, operation) if example is not None else ():
            assert each.on_series is not None
            example = each.on_series(example)  # which also checks the arguments
        if (
            example is not None and self._has_na and str(example.dtype) == "string"
        ):  # a gap goes through as any other does
            plain = replace(self._column, dtype=TEXT)
            result = texts.applied(plain, [*self._earlier, operation], kind, TEXT)
            return replace(result, dtype=example.dtype)
        if kind == "T" and example is not None and Column(example.dtype).kind == "T":
            dtype = example.dtype
        return texts.applied(self._column, [*self._earlier, operation], kind, dtype)

    def _method(self, name: str, /, *arguments: Any, **options: Any) -> Any:
        expands = _KINDS[name] == "L" and options.pop("expand", False)
        is_for_lists = name in ("get", "len", "join")
        expect(is_for_lists or not self._earlier, f"calls `str.{name}` on lists")
        operation = _operation(name, self._dtype, *arguments, **options)
        if _KINDS[name] == "L":
            lists = Strings(self._series, operation)
            return Pieces(lists) if expands else Lists(lists)
        return self._series.with_columns([self._result(operation, _KINDS[name])])

    def __getattr__(self, name: str) -> Any:
        if name not in _KINDS:
            raise AttributeError(name)
        return partial(self._method, name)

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, slice):
            return self._method("slice", key.start, key.stop, key.step)
        return self._method("get", key)

    def cat(self, others: Any, sep: str = "", na_rep: str | None = None) -> Table:
        from ortcy._importers.tracing.replacing import fillna

        others = others if type(others) is list else [others]
        is_plain = all(isinstance(x, Table) and x.is_pandas for x in others)
        expect(is_plain and not self._earlier, "joins the texts of the whole batch")
        has_new_index([self._series, *others])
        columns = [x for table in (self._series, *others) for x in table.columns]
        if na_rep is not None:
            columns = [fillna(Table([x], 1, [None]), na_rep).columns[0] for x in columns]
        pieces = [x for column in columns for x in (repeated(sep), column)][1:]
        return self._series.with_columns([reduce(partial(texts.joined, dtype=self._dtype), pieces)])

    def partition(self, sep: str = " ") -> Table:
        expect(type(sep) is str and not self._earlier, "calls `str.partition` on lists")

        def piece(index: int) -> Column:
            def in_pandas(series: Any) -> Any:
                return series.str.partition(sep, expand=False).str.get(index)

            return self._result(
                Operation(lambda x: x.partition(sep)[index], in_pandas, self._dtype), "T"
            )

        (first,) = self.len().columns
        first.data.require(~np.isnan(first.numbers()), "the step's own code needs a text here")
        dtype = self._series.example().str.partition(sep)[0].dtype
        columns = [replace(piece(index), dtype=dtype) for index in range(3)]
        return Table(columns, 2, [0, 1, 2], self._series.has_new_index)

    def extract(self, pat: Any, flags: int = 0, expand: bool = True) -> Table:
        expect(not self._earlier, "calls `str.extract` on lists")
        labels = list(self._series.example().str.extract(pat, flags).columns)
        regex = _regex(pat, True, flags)

        def group(index: int) -> Column:
            def shortcut(text: str) -> Any:
                match = regex.search(text)
                return np.nan if match is None or match[index + 1] is None else match[index + 1]

            def in_pandas(series: Any) -> Any:
                return series.str.extract(pat, flags).iloc[:, index]

            return self._result(Operation(regex and shortcut, in_pandas, self._dtype), "T")

        columns = list(map(group, range(len(labels))))
        if expand or len(labels) > 1:
            return Table(columns, 2, labels, self._series.has_new_index)
        return self._series.with_columns(columns, None if labels == [0] else labels)


class Lists(Intermediate):
    """Stands for a Series of lists, as `str.split` gives it."""

    reason = "keeps the lists of `str.split`, where it should take an item or their length"

    def __init__(self, strings: Strings) -> None:
        self.str = strings

    def apply(self, function: Any) -> Table:
        from ortcy._importers.tracing.builtin_names import BUILTINS

        if (real := getattr(function, "function", None)) is not BUILTINS["len"]:
            from ortcy._importers.tracing.cells import of_each_list

            strings = self.str
            expect(not strings._has_na, self.reason)
            column = of_each_list(strings._column, strings._earlier, real)
            return strings._series.with_columns([column])
        lengths: Table = self.str.len()
        (column,) = lengths.columns
        column.data.require(~np.isnan(column.numbers()), "the step's own code takes its length")
        return lengths

    map = apply


class Pieces(Intermediate):
    """Stands for the frame of `str.split(expand=True)`, whose width depends on the batch."""

    reason = "uses the pieces of `str.split` without saying how many there are"

    def __init__(self, strings: Strings, cast: Callable[[Table], Table] | None = None) -> None:
        self._strings, self._cast = strings, cast

    def astype(self, dtype: Any) -> "Pieces":
        expect(self._cast is None and not isinstance(dtype, dict), self.reason)
        return Pieces(self._strings, partial(astype, dtype=dtype))

    def apply(self, function: Any, **options: Any) -> "Pieces":
        from ortcy._importers.tracing.frames import FUNCTIONS

        traced = getattr(getattr(function, "function", None), "_traced", None)
        is_plain = traced is FUNCTIONS["to_numeric"] and options.keys() <= {"errors"}
        expect(self._cast is None and is_plain, self.reason)
        return Pieces(self._strings, partial(FUNCTIONS["to_numeric"], **options))

    def set_axis(self, labels: Any, *, axis: Any = 0) -> Table:
        expect(axis in (1, "columns"), "renames rows")
        columns = [piece.columns[0] for piece in self._exactly(len(labels))]
        return Table(columns, 2, list(labels), self._strings._series.has_new_index)

    def _piece(self, index: int, is_last: bool) -> Table:
        # pandas pads a short row with None or NaN, or lacks the column altogether.
        count = self._strings.len().columns[0]
        x = count.numbers()
        fits = (x == index + 1) if is_last else (x > index)
        count.data.require(fits | np.isnan(x), "the step's own code expects other pieces in it")
        piece: Table = self._strings.get(index)
        piece = piece.with_columns(piece.columns, [index])
        return self._cast(piece) if self._cast else piece

    def __getitem__(self, index: Any) -> Table:
        expect(type(index) is int and index >= 0, self.reason)
        if self._cast:  # which may fail in any piece, so all must be known
            expect(index < 2, self.reason)
            return self._exactly(2)[index]
        return self._piece(index, False)

    def _exactly(self, count: int) -> list[Table]:
        return [self._piece(index, index == count - 1) for index in range(count)]


def strings_of(series: Table) -> Strings:
    if series.columns[0].kind == "f":
        series.columns[0].assume(text_dtype())
    return Strings(series)
