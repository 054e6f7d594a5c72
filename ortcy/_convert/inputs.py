"""The user's columns, and the graph's inputs that they become.

No input is declared in advance. Each importer asks for the user's columns as numbers or as text,
and the graph's inputs follow from all that was asked.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from onnx import ValueInfoProto, helper

from ortcy._convert.net import BOOL, DOUBLE, FLOAT, STRING, Net, Tensor, concat
from ortcy._dtypes import Array
from ortcy._ir.description import MISSING_TEXT, Column, Switch
from ortcy._values.frames import column_dtypes, is_float32
from ortcy.errors import ModelError

MATRIX = "X"
MOST_FEATURES = 2**24
_MOST_UNNAMED_INPUTS = 64


def gaps_in(x: Tensor) -> Tensor:
    if x.element == STRING:
        return x.positions([MISSING_TEXT]).apply("Equal", 0)
    return x.apply("IsNaN")


class Inputs:
    """`sample` holds some of the user's rows, or is None."""

    def __init__(self, count: int, names: Sequence[str], sample: Any = None) -> None:
        if not 0 < count <= MOST_FEATURES:
            raise ModelError(
                f"the model has {count:,} features; it may have 1 to {MOST_FEATURES:,}"
            )
        if len(names) not in (0, count) or len(set(names)) < len(names):
            raise ModelError(f"the model's {count:,} features do not each have a name of their own")
        self.net = Net()
        self.count, self.names, self.sample = count, list(names), sample
        self.absent_is_missing = self.rounds_integer_arrays = self.refuses_sparse = False
        self.scales_sparse_otherwise = False  # in the last bit, which only a tree notices
        self.columns: dict[int, Column] = {}
        self.refuses_missing = np.zeros(count, bool)
        self.was_float32 = np.zeros(count, bool)  # in training, as far as any step shows
        self.precisions: list[frozenset[int] | None] = [None]  # of the steps that round
        self._elements = np.zeros(count, np.int8)
        self._requests: list[tuple[Array, Tensor]] = []
        self._gaps: list[tuple[int, Tensor]] = []
        self._switches: dict[frozenset[int], Tensor] = {}

    def label(self, place: int) -> str:
        return f"column {self.names[place]!r}" if self.names else f"column {place}"

    def note(self, place: int, **facts: Any) -> None:
        """Sets fields of the column's description."""
        self.columns[place] = replace(self.columns.get(place, Column(place=place)), **facts)

    def switch(self, places: frozenset[int]) -> Tensor:
        """A constant that says whether these columns come as float32."""
        if places not in self._switches:
            self._switches[places] = Tensor(self.net, self.net.fresh_name("float32"), BOOL, 1)
        return self._switches[places]

    def set_switches(self) -> list[Switch]:
        """Gives each the value that suits the sample, or else the training."""
        dtypes = column_dtypes(self.sample, self.names, self.count)
        switches = []
        for places, tensor in self._switches.items():
            own = sorted(places)
            is_on = is_float32([dtypes[p] for p in own]) if dtypes else self.was_float32[own].all()
            self.net.constant(is_on, BOOL, tensor.name)
            listed = own if len(own) < self.count else []
            switches.append(Switch(name=tensor.name, places=listed, is_on=bool(is_on)))
        return switches

    def request(self, places: Array, element: int) -> Tensor:
        tensor = Tensor(self.net, self.net.fresh_name("columns"), element, len(places))
        self._requests.append((places, tensor))
        return tensor

    def gaps(self, place: int) -> Tensor:
        """Whether a column is missing. It holds numbers unless some step reads it as text."""
        self._gaps.append((place, tensor := Tensor(self.net, self.net.fresh_name("gaps"), BOOL, 1)))
        return tensor

    def withdraw_text(self, place: int) -> None:
        """For a column that an imputer took for text, and that turns out to hold numbers."""
        self._requests = [
            (places, tensor)
            for places, tensor in self._requests
            if tensor.element != STRING or places.tolist() != [place]
        ]

    def _find_gaps(self) -> None:
        self._settle_elements()
        for place, tensor in self._gaps:
            x = self.request(
                np.array([place]), STRING if self._elements[place] == STRING else DOUBLE
            )
            self.net.nodes.append(helper.make_node("Identity", [gaps_in(x).name], [tensor.name]))

    def _settle_elements(self) -> None:
        for places, tensor in self._requests:
            earlier = self._elements[places]
            clashes = (earlier != 0) & ((earlier == STRING) != (tensor.element == STRING))
            if clashes.any():
                raise ModelError(f"{self.label(places[clashes][0])} is read as text and as numbers")
            self._elements[places] = np.maximum(earlier, tensor.element)  # DOUBLE is above FLOAT

    def declare(self, taken: Sequence[str]) -> list[ValueInfoProto]:
        """Makes the graph's inputs, with other names than `taken`, and meets all requests."""
        net, later = self.net, self.net.nodes
        net.nodes = []
        self._find_gaps()
        later, net.nodes = net.nodes + later, []
        self._settle_elements()
        # A column that nothing reads may hold anything, so it is left out unless there are many.
        unread = [0] if self.count > _MOST_UNNAMED_INPUTS and not self.names else []
        is_numeric = np.isin(self._elements, (FLOAT, DOUBLE, *unread)).all()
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
