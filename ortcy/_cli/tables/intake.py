"""The columns that a model takes, and how they become its inputs."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from ortcy._cli.tables.categories import Feature
from ortcy._cli.tables.names import Wanted
from ortcy._cli.tables.reader import Cells
from ortcy._dtypes import Array
from ortcy._formats import DESCRIPTION_KEY
from ortcy._inputs.features import Features
from ortcy._inputs.table import TableReader
from ortcy._ir.description import Category, Column, read_description
from ortcy._load.source import Source
from ortcy._predict.exports import Export
from ortcy.session import OrtSession


class Intake:
    names: list[str]  # of all columns; empty if they go by position
    count: int  # 0 if the model leaves it open
    used: Sequence[int]
    session: OrtSession  # only for `knows`
    features: Callable[..., list[Feature]]  # the used columns, given how many the file has
    data: Callable[..., Any]  # turns the used columns into what Predictor takes
    feeds: Callable[..., dict[str, Array]]  # and into what the graph takes

    def knows(self, columns: list[Cells], index: int, rows: Cells, texts: Cells) -> bool:
        """Whether any of the rows has another answer for `texts` than for an unseen category."""
        sample, answers = [cells.take(rows) for cells in columns], []
        for cells in (texts.take(rows), pa.repeat("\x1funseen", len(rows)).dictionary_encode()):
            sample[index] = cells
            answers.append(self.session.run(self.feeds(sample)))
        return not all(map(np.array_equal, *answers))

    def wanted(self, chosen: list[str], kept: list[str]) -> Wanted:
        """`chosen` names the file's columns in the model's order, in place of its own names."""
        if chosen and len(chosen) != (self.count or len(chosen)):
            raise ValueError(f"--features names {len(chosen)} columns; the model has {self.count}")
        names = chosen or self.names
        used = [names[place] for place in self.used] if names and self.count else names
        return Wanted(used, len(used) or self.count, kept, sorted(set(names) - set(used)))


def _is_compared(column: Column) -> bool:
    """Whether text goes to traced code. A vectorizer's has no categories either, but no gaps."""
    return not (column.categories or column.dates or column.refuses_missing)


def _were_float32(categories: Sequence[Category]) -> bool:
    """Whether they are the like of 0.10000000149, which a file holds as 0.1."""
    if not any(isinstance(x, float) and not x.is_integer() for x in categories):
        return False
    with np.errstate(over="ignore"):
        narrow = np.array(categories, np.float32)
    written = narrow.astype(str).astype(float).tolist()
    return bool(narrow.tolist() == list(categories) != written)


class Converted(Intake):
    def __init__(self, features: Features, session: OrtSession) -> None:
        self._features, self.session = features, session
        self.names, self.count = features.description.feature_names, features.count
        self.used = features.used

    def features(self, count: int) -> list[Feature]:
        switches = [switch for switch in self._features.description.switches if switch.is_on]
        narrow = {index for switch in switches for index in switch.places or self.used}
        are_texts = [self._features.dtype(index).kind == "O" for index in range(len(self.used))]
        return [
            Feature(
                is_text=is_text,
                categories=column.categories,
                takes_missing=not column.refuses_missing,
                is_date=bool(column.dates),
                hides_categories=column.spells_integers or (is_text and _is_compared(column)),
                is_float32=column.place in narrow or _were_float32(column.categories),
            )
            for is_text, column in zip(
                are_texts, map(self._features.column, self.used), strict=True
            )
        ]

    def data(self, columns: list[Cells]) -> Any:
        if self.names:
            return pa.record_batch(columns, self._features.used_names)
        by_place, unread = dict(zip(self.used, columns, strict=True)), columns[0]
        arrays = [by_place.get(place, unread) for place in range(self.count)]
        return pa.record_batch(arrays, list(map(str, range(self.count))))

    def feeds(self, columns: list[Cells]) -> dict[str, Array]:
        arrays = TableReader(self._features).read(self.data(columns))
        return {x.name: array for x, array in zip(self.session.get_inputs(), arrays, strict=True)}


class Exported(Intake):
    """Another tool's model. Each input takes as many columns as it is wide."""

    def __init__(self, session: OrtSession, path: str) -> None:
        self._path, self._export = path, Export(session)
        self._ports = ports = self._export.inputs
        widths = [port.shape[1] if len(port.shape) == 2 else 1 for port in ports]
        self._widths = [width if isinstance(width, int) else 0 for width in widths]
        for port, width in zip(ports, self._widths, strict=True):
            is_flat = port.type.startswith("tensor") and len(port.shape) <= 2
            if not is_flat or (not width and len(ports) > 1):
                raise ValueError(f"no table fits its input {port.name!r}: {port.type} {port.shape}")
        self.count = sum(self._widths)
        self.names = self._export.feature_names
        self.used = range(self.count)

    def features(self, count: int) -> list[Feature]:
        pairs = zip(self._ports, self._widths, strict=True)
        places = [(port, place) for port, width in pairs for place in range(width or count)]
        known = self._categories()
        typed = ((port.type, known.get((port.name, place), [])) for port, place in places)
        return [Feature("string" in kind, keys, is_int64="int64" in kind) for kind, keys in typed]

    def _categories(self) -> dict[tuple[str, int], list[Category]]:
        """Those of the graph's encoders, by input and column."""
        source = Source.of(self._path)
        if not source.mentions(["OneHotEncoder", "LabelEncoder"]):
            return {}
        from ortcy._cli.landmarks import find_landmarks

        found = find_landmarks(source.parse()).categories
        # An encoder of one key is an imputer, which lets all other text through.
        return {place: keys.tolist() for place, keys in found.items() if len(keys) > 1}

    def data(self, columns: list[Cells]) -> dict[str, Array]:
        feeds, rest = {}, iter(map(_array_of, columns))
        for port, width in zip(self._ports, self._widths, strict=True):
            matrix = np.column_stack([next(rest) for _ in range(width or len(columns))])
            feeds[port.name] = matrix[:, 0] if len(port.shape) == 1 else matrix
        return feeds

    def feeds(self, columns: list[Cells]) -> dict[str, Array]:
        return self._export.with_fillers(list(self.data(columns).values()))


def _array_of(cells: Cells) -> Array:
    if not pa.types.is_dictionary(cells.type):
        return np.asarray(cells.to_numpy(False))
    # ONNX has no missing text, and exporters take empty text for it.
    texts = np.append(cells.dictionary.to_numpy(False), "")
    return np.asarray(texts[cells.indices.fill_null(-1).to_numpy()])


def intake_of(session: OrtSession, path: str) -> Intake:
    description = read_description(session.get_modelmeta().custom_metadata_map.get(DESCRIPTION_KEY))
    if not description.feature_count:
        return Exported(session, path)
    return Converted(Features.of(description, session.get_inputs()), session)
