"""What a stored model says about itself, as JSON in its metadata. See FORMAT.md.

Reading it needs no onnx, so that a stored model starts quickly.
"""

import json
from dataclasses import MISSING, dataclass, field, fields
from numbers import Real
from typing import TYPE_CHECKING, Any

from ortcy._formats import DESCRIPTION_FORMAT, DESCRIPTION_KEY
from ortcy.errors import ModelError

if TYPE_CHECKING:
    from onnx import ModelProto

Labels = tuple[int, ...] | tuple[str, ...]
Category = str | float
# What a converted model's input of text takes for a missing value, and for a code of no category.
MISSING_TEXT, OTHER_TEXT = "<ortcy:missing>", "<ortcy:other>"
LABELS = "label"  # the name of the output that holds classes
NONE_TEXT = "<ortcy:none>"  # for None, in a column that tells it from NaN
# The ISO text that a column of dates takes: any, any one format in a batch, or one of these.
ANY_DATES, UNIFORM_DATES = "any", "uniform"
_TIMES = [x + time for x in " T" for time in ("%H:%M", "%H:%M:%S", "%H:%M:%S.%f")]
ISO_FORMATS = tuple(f"%Y-%m-%d{time}" for time in ("", *_TIMES))
CLASS_TYPES: tuple[str, ...] = ("bool", "float16", "float32", "float64")
CLASS_TYPES += tuple(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64))


def interval_text(interval: Any) -> str:
    """Spells one of pandas' intervals, so that equal ones have the same text."""
    ends = (interval.left, interval.right)
    left, right = (float(x) + 0.0 if isinstance(x, Real) else x for x in ends)
    return f"<ortcy:interval {left} {right} {interval.closed}>"


@dataclass(frozen=True, kw_only=True)
class Column:
    """One of the user's columns that a converted model reads."""

    place: int
    input: str = ""  # the graph's input, unless that is one matrix of all columns
    categories: list[Category] = field(default_factory=list)  # those seen in training
    refuses_unseen: bool = False
    refuses_missing: bool = False
    takes_codes: bool = False  # in an array of numbers, i stands for `categories[i]`
    needs_codes: bool = False  # the names of its categories are lost, so only arrays are taken
    spells_integers: bool = False  # an input of text takes 7 as "7"
    may_be_absent: bool = False  # from a record; then it is 0, or a missing text
    is_missing_if_absent: bool = False  # from a record; then it is a missing number
    keeps_none: bool = False  # None, and a null of polars or Arrow, is NONE_TEXT; never stored
    # With either of these the reader computes the input, and the column may have further inputs.
    dates: str = ""  # the input takes microseconds since 1970; this says what text may be read
    # It has `one(value)`, `many(vector)` and `takes_text`, and may raise BadValue. Never stored.
    function: Any = None

    @property
    def is_prepared(self) -> bool:
        return bool(self.dates) or self.function is not None


@dataclass(frozen=True, kw_only=True)
class Switch:
    """A boolean initializer: whether the steps on some columns compute in float32."""

    name: str
    places: list[int] = field(default_factory=list)  # empty for all columns
    is_on: bool = False


@dataclass(frozen=True, kw_only=True)
class Description:
    classes: list[Any] = field(default_factory=list)
    class_counts: list[int] = field(default_factory=list)  # with several outputs: those of each
    class_type: str = ""  # a numpy dtype, unless the classes are int64 or text
    library: str = ""
    feature_count: int = 0  # 0 unless the model was converted
    feature_names: list[str] = field(default_factory=list)
    # Every column with an input of its own. Of a matrix, only those with more to say.
    columns: list[Column] = field(default_factory=list)
    absent_is_missing: bool = False  # in a sparse matrix
    rounds_integer_arrays: bool = False  # to float32
    methods: dict[str, str] = field(default_factory=dict)  # the output that answers each
    refuses_missing: bool = False  # in every column
    refuses_sparse: bool = False  # the library would answer otherwise than for the dense matrix
    switches: list[Switch] = field(default_factory=list)
    has_trees: bool = False
    key_separator: str = ""  # of a DictVectorizer that takes the records
    graph_format: int = 0  # how `convert` wrote the graph; 0 in the files of release 0.2


def damaged(cause: str) -> ModelError:
    return ModelError(
        f"the model's metadata {DESCRIPTION_KEY!r} is damaged: {cause}; "
        "convert or accelerate the original model again"
    )


def _parse(text: str | None) -> dict[str, Any]:
    if text is None:
        return {}
    try:
        entries = json.loads(text)
    except (ValueError, RecursionError):
        raise damaged("it is not JSON") from None
    number = entries.get("format") if isinstance(entries, dict) else None
    if type(number) is not int or number < 1:
        raise damaged("it has no format")
    if number > DESCRIPTION_FORMAT:
        raise ModelError(
            f"the model's metadata {DESCRIPTION_KEY!r} is in format {number}, and this ortcy reads "
            f"formats up to {DESCRIPTION_FORMAT}; upgrade ortcy"
        )
    return dict(entries)


def _known_entries(kind: type, entries: Any) -> dict[str, Any]:
    """Those that are fields of the dataclass `kind`, each checked for its outer type."""
    if not isinstance(entries, dict):
        raise damaged("a column or a switch is not an object")
    known = {}
    for member in fields(kind):
        value = entries.get(member.name)
        if value is None and (member.default, member.default_factory) != (MISSING, MISSING):
            continue
        if type(value) is not getattr(member.type, "__origin__", member.type):
            raise damaged(f"its entry '{member.name}' is missing or of the wrong type")
        known[member.name] = value
    return known


def _holds_only(items: Any, *kinds: type) -> bool:
    return set(map(type, items)) <= set(kinds)


def _check(description: Description) -> None:
    classes, count = description.classes, description.feature_count
    are_int64 = _holds_only(classes, int) and all(-(2**63) <= c < 2**63 for c in classes)
    if description.class_type:
        if description.class_type not in CLASS_TYPES or not _holds_only(classes, int, float, bool):
            raise damaged("its classes are not of its class_type")
    elif not (are_int64 or _holds_only(classes, str)):
        raise damaged("its classes are neither all strings nor all integers of 64 bits")
    names = description.feature_names
    if count < 0 or len(names) not in (0, count) or not _holds_only(names, str):
        raise damaged("its features and their names disagree")
    if not _holds_only(description.methods.values(), str):
        raise damaged("its methods do not name outputs")
    counts = description.class_counts
    if counts and not (_holds_only(counts, int) and sum(counts) == len(classes)):
        raise damaged("its class_counts do not add up to its classes")
    for switch in description.switches:
        if not all(type(place) is int and 0 <= place < count for place in switch.places):
            raise damaged(f"its switch {switch.name!r} has a column that is out of range")
    for column in description.columns:
        kinds = (_holds_only(column.categories, str), _holds_only(column.categories, int, float))
        if not 0 <= column.place < count or not any(kinds):
            raise damaged(f"its column {column.place} is out of range, or has mixed categories")
        is_known = column.input and column.dates in (ANY_DATES, UNIFORM_DATES, *ISO_FORMATS)
        if column.dates and not is_known:
            raise damaged(f"its column {column.place} takes dates in an unknown way")


def read_description(text: str | None) -> Description:
    entries = _known_entries(Description, _parse(text))
    for name, kind in (("columns", Column), ("switches", Switch)):
        entries[name] = [kind(**_known_entries(kind, held)) for held in entries.get(name, ())]
    description = Description(**entries)
    _check(description)
    return description


def _text_of(model: "ModelProto") -> str | None:
    return next((e.value for e in model.metadata_props if e.key == DESCRIPTION_KEY), None)


def labels_in(description: Description) -> Labels | None:
    """The classes, if they are of a kind that ONNX's classifiers have."""
    classes = description.classes
    return tuple(classes) if classes and isinstance(classes[0], int | str) else None


def described_classes(model: "ModelProto") -> Labels | None:
    return labels_in(read_description(_text_of(model)))


def _filled_entries(record: Any) -> dict[str, Any]:
    entries = vars(record) | {"function": None}
    return {name: value for name, value in entries.items() if value or name == "place"}


def description_text(description: Description, earlier: str | None = None) -> str:
    """Adds to an `earlier` description, keeping any entries that this release does not know."""
    entries = _parse(earlier) | {"format": DESCRIPTION_FORMAT} | _filled_entries(description)
    return json.dumps(entries, separators=(",", ":"), default=_filled_entries)


def describe_classes(model: "ModelProto", classes: Labels) -> None:
    """A converted model knows better: an outlier detector's labels, say, are no classes."""
    if not read_description(_text_of(model)).feature_count:
        describe(model, Description(classes=list(classes)))


def describe(model: "ModelProto", description: Description) -> None:
    text = description_text(description, _text_of(model))
    entry = next((e for e in model.metadata_props if e.key == DESCRIPTION_KEY), None)
    (entry or model.metadata_props.add(key=DESCRIPTION_KEY)).value = text
