"""The columns that an importer reads: the user's own, or those that an earlier step computed.

No input is declared in advance. Each importer asks for the user's columns as numbers or as text,
and the graph's inputs follow from all that was asked.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
from onnx import ValueInfoProto, helper

from ortcy._convert.net import DOUBLE, FLOAT, STRING, Net, Tensor, concat
from ortcy._dtypes import Array
from ortcy._graph.description import MISSING_TEXT, OTHER_TEXT, Category, Column
from ortcy.errors import ModelError

MATRIX = "X"
MOST_FEATURES = 2**24
_OWN = -1  # in place of a tensor's number: the user's own columns


class Inputs:
    """The user's columns. `sample` holds some of their rows, or is None."""

    def __init__(self, count: int, names: Sequence[str], sample: Any = None) -> None:
        if not 0 < count <= MOST_FEATURES:
            raise ModelError(
                f"the model has {count:,} features; it may have 1 to {MOST_FEATURES:,}"
            )
        if len(names) not in (0, count) or len(set(names)) < len(names):
            raise ModelError(f"the model's {count:,} features do not each have a name of their own")
        self.net = Net()
        self.count, self.names, self.sample = count, list(names), sample
        self.absent_is_missing = self.rounds_integer_arrays = False
        self.columns: dict[int, Column] = {}
        self._elements = np.zeros(count, np.int8)
        self._requests: list[tuple[Array, Tensor]] = []

    def data(self) -> "Data":
        return Data(self, (), np.full(self.count, _OWN, np.int32), np.arange(self.count))

    def label(self, place: int) -> str:
        return f"column {self.names[place]!r}" if self.names else f"column {place}"

    def note(self, place: int, **facts: Any) -> None:
        """Sets fields of the column's description."""
        self.columns[place] = replace(self.columns.get(place, Column(place=place)), **facts)

    def request(self, places: Array, element: int) -> Tensor:
        earlier = self._elements[places]
        clashes = (earlier != 0) & ((earlier == STRING) != (element == STRING))
        if clashes.any():
            raise ModelError(f"{self.label(places[clashes][0])} is read as text and as numbers")
        self._elements[places] = np.maximum(earlier, element)  # DOUBLE is above FLOAT
        tensor = Tensor(self.net, self.net.fresh_name("columns"), element, len(places))
        self._requests.append((places, tensor))
        return tensor

    def declare(self, taken: Sequence[str]) -> list[ValueInfoProto]:
        """Makes the graph's inputs, with other names than `taken`, and meets all requests."""
        net, later = self.net, self.net.nodes
        net.nodes = []
        is_numeric = np.isin(self._elements, (FLOAT, DOUBLE)).all()
        if is_numeric and not any(column.takes_codes for column in self.columns.values()):
            inputs = [Tensor(net, MATRIX, int(self._elements.max()), self.count)]
            results = [inputs[0].take(places).cast(t.element) for places, t in self._requests]
        else:
            by_place = self._column_inputs(set(taken))
            inputs = list(by_place.values())
            results = [
                concat([by_place[place].cast(tensor.element) for place in places.tolist()])
                for places, tensor in self._requests
            ]
        for result, (_, tensor) in zip(results, self._requests, strict=True):
            net.nodes.append(helper.make_node("Identity", [result.name], [tensor.name]))
        net.nodes += later
        return [helper.make_tensor_value_info(x.name, x.element, [None, x.width]) for x in inputs]

    def _column_inputs(self, taken: set[str]) -> dict[int, Tensor]:
        inputs = {}
        for place in np.flatnonzero(self._elements).tolist():
            name = self.names[place] if self.names else f"x{place}"
            while not name or name in taken or name.startswith("ortcy/"):
                name = f"_{name}"
            taken.add(name)
            self.note(place, input=name)
            inputs[place] = Tensor(self.net, name, int(self._elements[place]), 1)
        return inputs


@dataclass(frozen=True, eq=False)
class Data:
    """Column i is column `places[i]` of `tensors[sources[i]]`, or of the user's own."""

    inputs: Inputs
    tensors: tuple[Tensor, ...]
    sources: Array
    places: Array

    @property
    def width(self) -> int:
        return len(self.places)

    @property
    def is_own(self) -> bool:
        """Whether no step has changed any of these columns."""
        return bool((self.sources == _OWN).all())

    def of(self, tensor: Tensor) -> "Data":
        """A step's result."""
        return Data(self.inputs, (tensor,), np.zeros(tensor.width, int), np.arange(tensor.width))

    def select(self, places: Any) -> "Data":
        places = np.asarray(places, np.int64).reshape(-1)
        return replace(self, sources=self.sources[places], places=self.places[places])

    def replaced(self, places: Sequence[int], results: Tensor) -> "Data":
        """With the columns of `results` at `places`."""
        order = np.arange(self.width)
        order[list(places)] = self.width + np.arange(len(places))
        return side_by_side([self, self.of(results)]).select(order)

    def label(self, index: int) -> str:
        is_own = self.sources[index] == _OWN
        return self.inputs.label(self.places[index]) if is_own else f"feature {index}"

    def note(self, index: int, **facts: Any) -> None:
        """Adds to the description of a column, if it is the user's own."""
        if self.sources[index] == _OWN:
            self.inputs.note(int(self.places[index]), **facts)

    def tensor(self, element: int) -> Tensor:
        """All columns, as FLOAT, DOUBLE or STRING."""
        parts = []
        ends = [0, *(np.flatnonzero(np.diff(self.sources)) + 1).tolist(), self.width]
        for start, end in pairwise(ends):
            source, places = self.sources[start], self.places[start:end]
            if source == _OWN:
                parts.append(self.inputs.request(places, element))
            elif (self.tensors[source].element == STRING) != (element == STRING):
                raise ModelError(f"{self.label(start)} is read as text and as numbers")
            else:
                parts.append(self.tensors[source].take(places).cast(element))
        return concat(parts)

    def positions(self, index: int, names: Sequence[Any], **facts: bool) -> Tensor:
        """A column's place among the categories `names`, and `facts` for its description.

        After the n names come: n, missing; n + 1, a code of no category; n + 2, unseen.
        """
        categories = checked_categories(names, self.label(index))
        is_text = not categories or isinstance(categories[0], str)
        self.note(index, categories=categories, **facts)
        stand_ins = [MISSING_TEXT, OTHER_TEXT] if is_text else [np.nan, np.inf]
        column = self.select(index).tensor(STRING if is_text else DOUBLE)
        return column.positions([*categories, *stand_ins])


def side_by_side(parts: Sequence[Data]) -> Data:
    tensors: tuple[Tensor, ...] = ()
    sources = []
    for part in parts:
        sources.append(np.where(part.sources == _OWN, _OWN, part.sources + len(tensors)))
        tensors += part.tensors
    places = np.concatenate([part.places for part in parts])
    return Data(parts[0].inputs, tensors, np.concatenate(sources), places)


def checked_categories(names: Sequence[Any], subject: str) -> list[Category]:
    """As text, or as numbers that a double holds exactly."""
    names = [name.item() if isinstance(name, np.generic) else name for name in names]
    if len(set(names)) < len(names) or {MISSING_TEXT, OTHER_TEXT} & set(names):
        raise ModelError(f"{subject} has a category twice, or one that ortcy keeps for itself")
    if all(isinstance(name, str) for name in names):
        return [str(name) for name in names]
    for name in names:
        is_exact = isinstance(name, int) and abs(name) < 2**53
        if not (is_exact or (isinstance(name, float) and np.isfinite(name))):
            raise ModelError(
                f"{subject} has the category {name!r:.80}, but a column's categories must be all "
                "text, or all finite numbers below 2^53; convert them to text before training"
            )
    return [int(name) if isinstance(name, bool) else name for name in names]


def sampled_categories(data: Data) -> dict[int, list[Any]] | None:
    """The categories of each category-typed column of a pandas sample, or None."""
    inputs = data.inputs
    frame = inputs.sample
    if not data.is_own or not hasattr(frame, "select_dtypes"):
        return None
    # LightGBM stores names with their spaces replaced.
    given = [str(name).replace(" ", "_") for name in frame.columns]
    wanted = [name.replace(" ", "_") for name in inputs.names] or given[: inputs.count]
    if len(wanted) != inputs.count or not set(wanted) <= set(given):
        return None
    kinds = dict(zip(given, frame.dtypes, strict=True))
    return {
        index: kind.categories.tolist()
        for index, kind in enumerate(kinds[wanted[place]] for place in data.places)
        if kind.name == "category"
    }
