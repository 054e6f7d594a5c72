"""Turns a file's cells into numbers, and never guesses."""

import re
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from ortcy._cli.tables.reader import BadRow, Cells, first_true, holds_any

MISSING_WORDS = (
    "",
    "NA",
    "N/A",
    "n/a",
    "#N/A",
    "<NA>",
    "NaN",
    "nan",
    "NULL",
    "null",
    "None",
    r"\N",
)
NUMBER = r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?"
_READABLE = r"(?i)^[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf|infinity|nan)$"
_SPACES = " \u00a0\u202f"


def is_number(text: str) -> bool:
    return re.fullmatch(NUMBER, text.strip()) is not None


def _grouped(separators: str, decimal: str) -> str:
    return rf"^[-+]?[1-9]\d{{0,2}}([{separators}]\d{{3}})+([{decimal}]\d*)?$"


def decimal_mark(columns: dict[int, Cells], first_row: int, prefers_point: bool) -> str:
    """The mark that some cell proves, such as 0,5 but not 1,234; or '' if no cell has any."""
    unsure = None
    for mark, other in (".,", ",."):
        for feature, cells in columns.items():
            if not holds_any(cells, mark.encode()):
                continue
            cells = pc.utf8_trim_whitespace(cells)
            is_marked = pc.match_substring_regex(cells, rf"\d[{mark}]\d*$|[{mark}]\d+([eE].*)?$")
            may_group = pc.match_substring_regex(cells, _grouped(mark, other))
            if pc.and_not(is_marked, may_group).true_count:
                return mark
            if unsure is None and (row := first_true(may_group)) is not None:
                unsure = mark, cells[row].as_py(), row, feature
    if unsure is None:
        return ""
    mark, text, row, feature = unsure
    if mark == "." and prefers_point:
        return mark
    advice = f"give --decimal {mark} or --thousands {mark}"
    raise BadRow(f"{text!r} may have decimals or thousands; {advice}", first_row + row, feature)


@dataclass(frozen=True)
class Spelling:
    decimal: str
    thousands: str | None
    missing: tuple[str, ...]  # besides MISSING_WORDS

    def _advice(self, text: str) -> str:
        if re.match(_grouped(",." + _SPACES + "'", ".,"), text) and not self.thousands:
            mark = text.lstrip("-+0123456789")[0].strip() or " "
            return f"if {mark!r} parts thousands, give it in --thousands"
        if is_number(text):
            return f"the decimal mark is {self.decimal!r}, which --decimal changes"
        if any(map(str.isdigit, text)) and not text.startswith("#"):
            return f"write it plainly, as in -1234{self.decimal}5"
        return "if it means 'missing', give it in --na"

    def _plain(self, given: Cells) -> Cells:
        """With missing values as nulls, and numbers as Arrow reads them."""
        cells = pc.utf8_trim_whitespace(given)
        words = pa.array([*MISSING_WORDS, *self.missing])
        cells = pc.if_else(pc.is_in(cells, words), None, cells)
        if holds_any(cells, b"\xe2"):
            cells = pc.replace_substring(cells, "\u2212", "-")
        if holds_any(cells, b"uUlL"):
            cells = pc.replace_substring_regex(cells, "(?i)^true$", "1")
            cells = pc.replace_substring_regex(cells, "(?i)^false$", "0")
        if self.thousands:
            separators = _SPACES if self.thousands in _SPACES else self.thousands
            is_grouped = pc.match_substring_regex(cells, _grouped(separators, self.decimal))
            joined = pc.replace_substring_regex(cells, f"[{separators}]", "")
            cells = pc.if_else(is_grouped, joined, cells)
        if self.decimal == ",":
            if holds_any(cells, b"."):
                cells = pc.replace_substring(cells, ".", "?")  # so that it is refused
            cells = pc.replace_substring(cells, ",", ".")
        return cells

    def parse(self, given: Cells) -> Cells:
        # A cast that fails is slow, so it is tried only where no word or space is in sight.
        if self == _USUAL and not holds_any(given, b" NnlL"):
            try:
                return given.cast(pa.float64())
            except pa.ArrowInvalid:
                pass
        cells = self._plain(given)
        try:
            return cells.cast(pa.float64())
        except pa.ArrowInvalid:
            row = first_true(pc.invert(pc.match_substring_regex(cells, _READABLE))) or 0
        text = given[row].as_py().strip()
        raise BadRow(f"{text!r:.80} is not a number; {self._advice(text)}", row)


_USUAL = Spelling(".", None, ())


def is_text(kind: Any) -> bool:
    return kind in (pa.string(), pa.large_string(), pa.string_view())


def as_numbers(cells: Cells, spelling: Spelling) -> Cells:
    """A column that has a type of numbers keeps it, for scikit-learn computes in that type."""
    if pa.types.is_dictionary(cells.type):
        cells = cells.dictionary_decode()
    kind = cells.type
    if is_text(kind):
        return spelling.parse(cells.cast(pa.string()))
    if pa.types.is_decimal(kind):  # Arrow's direct cast does not round correctly
        return cells.cast(pa.string()).cast(pa.float64())
    if pa.types.is_boolean(kind) or pa.types.is_null(kind):
        return cells.cast(pa.uint8())
    if pa.types.is_floating(kind) or pa.types.is_integer(kind):
        return cells
    raise BadRow(f"it has the type {kind}, and the model takes numbers", 0)
