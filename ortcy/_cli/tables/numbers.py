"""Turns a file's cells into numbers, and never guesses."""

import re
from argparse import Namespace
from contextlib import suppress
from itertools import permutations, product

import pyarrow as pa
import pyarrow.compute as pc

from ortcy._cli.tables.reader import BadCell, Batch, Cells, bytes_of, holds_any

MISSING_WORDS = {"", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan"}
MISSING_WORDS |= {"NULL", "null", "None", r"\N"}
NUMBER = r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?"
_READABLE = r"(?i)^[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf|infinity|nan)$"
_SPACES = " \u00a0\u202f\u2009'\u2019"  # and apostrophes: these can only part thousands
_CURRENCY = r"[\s\pZ]*[A-Z]{0,2}[^\P{Sc}¢][\s\pZ]*"


def is_number(text: str) -> bool:
    return re.fullmatch(NUMBER, text.strip()) is not None


def _grouped(separators: str, decimal: str) -> str:
    return rf"^[-+]?[1-9]\d{{0,2}}(,\d\d)*([{separators}]\d{{3}})+([{decimal}]\d*)?$"


def _bare(cells: Cells) -> Cells:
    """Remove outer spaces and a currency sign, and put the minus in front, as in (5) and 5-."""
    cells = pc.utf8_trim_whitespace(cells)
    if not (content := bytes_of(cells)).isascii() or b"$" in content:
        cells = pc.replace_substring(cells, "\u2212", "-")
        cells = pc.replace_substring_regex(cells, rf"^([-+(]?){_CURRENCY}(.*\d)", r"\1\2")
        cells = pc.replace_substring_regex(cells, rf"(\d){_CURRENCY}([-)]?)$", r"\1\2")
    if b"(" in content or pc.ends_with(cells, "-").true_count:
        cells = pc.replace_substring_regex(cells, r"^\((.*\d)\)$|^(.*\d)-$", r"-\1\2")
    return cells


def _proves_thousands(cells: Cells, mark: str) -> bool:
    """Whether some cell can only be read with `mark` between thousands, as 1,055.5 or 1,000,000."""
    is_grouped = pc.match_substring_regex(cells, _grouped(mark, ".,".replace(mark, "")))
    return bool(pc.and_(is_grouped, pc.match_substring_regex(cells, "[.,].*[.,]")).true_count)


def decimal_mark(batch: Batch, columns: dict[str, Cells], prefers_point: bool) -> str:
    """Return the mark that some cell proves, such as 0,5 but not 1,234; or '' if none has any."""
    unsure = None
    for (mark, other), (name, cells) in product(permutations(".,"), columns.items()):
        if holds_any(cells, mark.encode()):
            cells = _bare(cells)
            is_marked = pc.match_substring_regex(cells, rf"\d[{mark}]\d*$|[{mark}]\d+([eE].*)?$")
            may_group = pc.match_substring_regex(cells, _grouped(mark, other))
            if pc.and_not(is_marked, may_group).true_count:
                return mark
            if _proves_thousands(cells, mark):
                return other
            if not unsure and (row := may_group.index(True).as_py()) >= 0:
                unsure = mark, cells[row].as_py(), row, name
    if not unsure or (unsure[0] == "." and prefers_point):
        return "." if unsure else ""
    advice = f"give --decimal {unsure[0]} or --thousands {unsure[0]}"
    raise batch.fault(f"{unsure[1]!r} may have decimals or thousands; {advice}", *unsure[2:])


def _parsed(texts: Cells, decimal: str, options: Namespace) -> Cells:
    # A cast that fails is slow, so it is tried only where no word or space is in sight.
    if decimal == "." and not options.na and not holds_any(texts, b" NnlL,$"):
        with suppress(pa.ArrowInvalid):
            return texts.cast(pa.float64())
    words, other = pa.array([*MISSING_WORDS, *options.na]), ".,".replace(decimal, "")
    cells = _bare(pc.if_else(pc.is_in(pc.utf8_trim_whitespace(texts), words), None, texts))
    if holds_any(cells, b"uUlL"):
        cells = pc.replace_substring_regex(cells, "(?i)^true$", "1")
        cells = pc.replace_substring_regex(cells, "(?i)^false$", "0")
    if holds_any(cells, (other + _SPACES).encode()):
        parts_thousands = options.thousands == other or _proves_thousands(cells, other)
        separators = _SPACES + other * parts_thousands
        joined = pc.replace_substring_regex(cells, f"[{separators}]", "")
        is_grouped = pc.match_substring_regex(cells, _grouped(separators, decimal))
        cells = pc.replace_substring(pc.if_else(is_grouped, joined, cells), other, "?")  # refused
    cells = pc.replace_substring(cells, ",", ".") if decimal == "," else cells
    with suppress(pa.ArrowInvalid):
        return cells.cast(pa.float64())
    row = max(pc.match_substring_regex(cells, _READABLE).index(False).as_py(), 0)
    text, advice = texts[row].as_py().strip(), "if it means 'missing', give it in --na"
    if re.search(rf"\d[{other}]\d{{3}}(\D|$)", text) and not options.thousands:
        advice = f"if {other!r} parts thousands, give it in --thousands"
    elif is_number(text):
        advice = f"the decimal mark is {decimal!r}, which --decimal changes"
    elif any(map(str.isdigit, text)) and not text.startswith("#"):
        advice = f"write it plainly, as in -1234{decimal}5"
    raise BadCell(f"{text!r:.80} is not a number; {advice}", row)


def as_numbers(cells: Cells, decimal: str, options: Namespace) -> Cells:
    """A column that has a type of numbers keeps it, for scikit-learn computes in that type."""
    cells = cells.dictionary_decode() if pa.types.is_dictionary(cells.type) else cells
    if (kind := cells.type) in (pa.string(), pa.large_string(), pa.string_view()):
        decimal = decimal or options.decimal or ("," if options.thousands == "." else ".")
        cells = _parsed(cells if kind == pa.string() else cells.cast(pa.string()), decimal, options)
    elif pa.types.is_decimal(kind):  # Arrow's direct cast does not round correctly
        cells = cells.cast(pa.string()).cast(pa.float64())
    elif pa.types.is_boolean(kind) or pa.types.is_null(kind):
        cells = cells.cast(pa.uint8())
    elif not (pa.types.is_floating(kind) or pa.types.is_integer(kind)):
        raise BadCell(f"it has the type {kind}, and the model takes numbers", 0)
    for word in filter(is_number, options.na):  # -999 also stands for -999.0
        cells = pc.if_else(cells.to_numpy(False) == float(word.replace(",", ".")), None, cells)
    return cells
