"""The nodes that take the place of a model's trees: one for contributions, one for leaves."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from onnx import ModelProto, NodeProto, TensorProto, helper, numpy_helper

from ortcy._dtypes import Array
from ortcy._formats import TRANSIENT_DOMAIN
from ortcy._ir.explained import Margin
from ortcy._ir.forest import Aggregate, Decision, Forest, Transform
from ortcy._system.locks import new_lock
from ortcy.errors import InputError, ModelError

_FLOAT_BITS = 24  # whole numbers of so many bits are exact
_MOST_BACKGROUND_VALUES = 2**27  # the node that holds them must stay under 2 GB

Run = Callable[[Any], Array]
OpenNode = Callable[[NodeProto], Run]


def _plain(forest: Forest) -> Forest:
    nothing = {name: getattr(forest, name)[:0] for name in ("base_values", "labels")}
    return replace(
        forest, aggregate=Aggregate.SUM, transform=Transform.NONE, decision=Decision.NONE, **nothing
    )


class LeafNumbers:
    """A forest whose sums spell out the leaf of each tree.

    Writing the sums costs more than finding the leaves, so each holds the bits of several trees.
    """

    def __init__(self, forest: Forest, trees: Array, numbers: Array) -> None:
        """Each leaf has its tree in `trees`, and its number in `numbers`."""
        self._bits, self._tree_count = int(numbers.max() | 1).bit_length(), int(trees.max()) + 1
        if numbers.min() < 0 or self._bits > _FLOAT_BITS:
            raise ModelError(f"a leaf's number is negative, or has over {_FLOAT_BITS} bits")
        width = -(-self._tree_count // (_FLOAT_BITS // self._bits))
        self.forest = replace(
            _plain(forest),
            leaf_offsets=np.arange(forest.leaf_count + 1),
            leaf_targets=trees % width,
            leaf_weights=(numbers.astype(np.int64) << trees // width * self._bits).astype(
                np.float32
            ),
            target_count=width,
            float_sums=forest.has_doubles,
        )

    def unpack(self, sums: Array) -> Array:
        packed, width = sums.astype(np.int32), sums.shape[1]
        numbers = np.empty((len(sums), self._tree_count), np.int32)
        for first in range(0, self._tree_count, width):
            part = numbers[:, first : first + width]
            np.bitwise_and(packed[:, : part.shape[1]], (1 << self._bits) - 1, out=part)
            packed >>= self._bits
        return numbers


@dataclass(frozen=True, eq=False)
class Players:
    """Who plays in a forest's game, and which columns of the result get their values."""

    of_features: Array  # the player of each feature that the forest can read
    column_count: int
    # The columns that share a player's value in equal parts. By default, player i has column i.
    columns_of: Callable[[int], Sequence[int]] = lambda player: [player]

    def attributes(self, forest: Forest) -> dict[str, Any]:
        """Describe them to the kernel, which numbers only the players that `forest` tests."""
        features = np.unique(forest.features)
        tested, numbers = np.unique(self.of_features[features], return_inverse=True)
        players = np.zeros(features.max(initial=0) + 1, np.int64)
        players[features] = numbers
        columns = [self.columns_of(player) for player in tested.tolist()]
        sizes = np.array(list(map(len, columns)), np.int64)
        return {
            "players": players,
            "columns": self.column_count,
            "portion_players": np.repeat(np.arange(len(tested), dtype=np.int64), sizes),
            "portion_columns": np.array([i for group in columns for i in group], np.int64),
            "portion_parts": 1 / np.repeat(sizes, sizes),
        }


class TreeExplainer:
    """The Shapley values of a forest's margins. Each method prepares its kernel at its first call.

    With `background`, a matrix of features, the values are the interventional ones. Otherwise they
    are the path-dependent ones, and `covers` has each leaf's training weight. `open_node` gives a
    function that runs a node on a matrix. The methods take `rows` as a matrix of features.
    """

    def __init__(
        self,
        forest: Forest,
        margins: Sequence[Margin],
        players: Players,
        open_node: OpenNode,
        *,
        covers: Array | None = None,
        background: Array | None = None,
    ) -> None:
        self._forest, self._margins, self._players = forest, margins, players
        self._open_node, self._lock = open_node, new_lock()
        self._runs: dict[str, Run] = {}
        self._width = int(forest.features.max(initial=0)) + 1
        if background is None:
            self._reference = {"covers": np.array(covers, np.float64)}
        elif len(background) * self._width > _MOST_BACKGROUND_VALUES:
            raise InputError(
                f"the background has {len(background)} rows of {self._width} features, and the "
                f"limit is {_MOST_BACKGROUND_VALUES} values; pass a sample of fewer rows"
            )
        else:
            self._reference = {"background": np.array(background[:, : self._width], np.float64)}

    def contributions(self, rows: Array) -> Array:
        """Give `[rows, margins, columns + 1]`. The bias is last."""
        return self._run("contributions")(rows)

    def interactions(self, rows: Array) -> Array:
        """Give `[rows, margins, columns + 1, columns + 1]`, which add up to the contributions."""
        values = self._run("interactions")(rows)
        width = self._players.column_count + 1
        return values.reshape(len(values), len(self._margins), width, width)

    def weighted(self, rows: Array, weights: Array) -> Array:
        """Give `[rows, margins, columns]`: the mean of the weights times each pair's values.

        A pair is a row and a background row, so `weights` is `[rows, background rows, margins]`.
        Ones give the contributions, less the bias.
        """
        size = len(self._margins) * len(self._reference["background"])
        by_margin = weights.transpose(0, 2, 1).reshape(len(rows), size).astype(rows.dtype)
        return self._run("weighted")(np.hstack([rows[:, : self._width], by_margin]))[..., :-1]

    def _run(self, kind: str) -> Run:
        if kind not in self._runs:
            with self._lock:
                if kind not in self._runs:
                    self._runs[kind] = self._open_node(self._node(kind))
        return self._runs[kind]

    def _node(self, kind: str) -> NodeProto:
        targets, factors, addends = zip(*self._margins, strict=True)
        lists = {
            "margin_targets": np.array(targets, np.int64),
            "margin_factors": np.array(factors, np.float64),
            "margin_addends": np.array(addends, np.float64),
            **_plain(self._forest).attributes(),
            **self._players.attributes(self._forest),
            **self._reference,
        }
        attributes = {
            name: numpy_helper.from_array(value) if isinstance(value, np.ndarray) else value
            for name, value in lists.items()
        }
        return helper.make_node(
            "TreeContributions",
            ["features"],
            ["ortcy/contributions"],
            kind,
            domain=TRANSIENT_DOMAIN,
            has_pairs=kind == "interactions",
            takes_weights=kind == "weighted",
            **attributes,
        )


def alone(node: NodeProto, element: int, width: int | None = None) -> ModelProto:
    """Returns a model of nothing but that node, on one matrix."""
    matrix = helper.make_tensor_value_info(node.input[0], element, [None, width])
    result = helper.make_tensor_value_info(node.output[0], TensorProto.DOUBLE, [None] * 3)
    opsets = [helper.make_opsetid(TRANSIENT_DOMAIN, 1), helper.make_opsetid("", 13)]
    graph = helper.make_graph([node], "explanation", [matrix], [result])
    return helper.make_model(graph, opset_imports=opsets, ir_version=8)
