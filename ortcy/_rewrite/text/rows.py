"""A matrix that the rewritten graph holds as sparse rows, and the nodes that compute it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from numpy.typing import NDArray
from onnx import AttributeProto, TensorProto, helper

from ortcy._graph.graph import Graph, ortcy_node


@dataclass(frozen=True)
class SparseMatrix:
    """A recipe: a source of rows, and the steps that follow it.

    It enters the graph only when an `add_` method asks for it as dense, sparse or multiplied.
    """

    name: str
    source: str  # Texts, Tokens or Join: the first half of the operator's name
    inputs: tuple[str, ...]
    width: int | None
    attributes: dict[str, Any] = field(default_factory=dict)
    pool: Sequence[AttributeProto] = ()  # the n-grams, kept as protos: lists would be slow
    steps: tuple[tuple[str, NDArray[Any] | None], ...] = ()
    element_type: int = TensorProto.FLOAT  # of the dense value that this stands for
    is_matrix: bool = True  # false if the dense value may be a vector
    has_dense_part: bool = False  # a dense part may hold NaN or infinities
    is_stored: bool = False  # whether a node already computes it, as four tensors
    origins: tuple[str, ...] = ()  # the outputs of the vectorizers behind these rows

    @property
    def is_plain_join(self) -> bool:
        return self.source == "Join" and not self.steps

    def then(self, step: str, operand: NDArray[Any] | None = None) -> "SparseMatrix":
        return replace(self, steps=(*self.steps, (step, operand)))

    def of_width(self, width: int) -> "SparseMatrix | None":
        """These rows, required to have `width` columns, or None if they are known not to."""
        if self.width is None:
            return replace(self, width=width, attributes=self.attributes | {"width": width})
        return self if self.width == width else None

    def stored(self, graph: Graph) -> "SparseMatrix":
        """Adds a node that computes these rows as four tensors. Returns a recipe that reads it."""
        if self.is_stored and not self.steps:
            return self
        tensors = self._add_sparse(graph, "ToSparse")
        attributes = {} if self.width is None else {"width": self.width}
        return replace(
            self,
            source="Join",
            inputs=tensors,
            attributes=attributes,
            pool=(),
            steps=(),
            is_stored=True,
        )

    def add_sparse(self, graph: Graph) -> tuple[str, ...]:
        """Returns four tensors whose values have this matrix's element type."""
        if self.element_type == TensorProto.FLOAT:
            return self.stored(graph).inputs
        rows, suffix = self._typed(graph)
        return rows._add_sparse(graph, "ToSparse" + suffix)

    def add_dense(self, graph: Graph, output: str) -> None:
        rows, suffix = self._typed(graph)
        is_bool = self.element_type == TensorProto.BOOL
        reals = graph.fresh_name(f"{output}_float") if is_bool else output
        rows._add(graph, "ToDense" + suffix, [], [reals])
        if is_bool:
            graph.add(helper.make_node("Cast", [reals], [output], to=TensorProto.BOOL))

    def add_product(
        self, graph: Graph, weights: str, output: str, bias: Sequence[float] = ()
    ) -> None:
        rows, suffix = self._typed(graph)
        rows._add(graph, "Product" + suffix, [weights], [output], bias=list(bias) or None)

    def _typed(self, graph: Graph) -> tuple["SparseMatrix", str]:
        """These rows and the operator name's suffix. Only a Join without steps comes in double."""
        if self.element_type != TensorProto.DOUBLE:
            return self, ""
        return self if self.is_plain_join else self.stored(graph), "Double"

    def _add_sparse(self, graph: Graph, form: str) -> tuple[str, ...]:
        parts = ("offsets", "columns", "values", "shape")
        tensors = tuple(graph.fresh_name(f"{self.name}_{part}") for part in parts)
        self._add(graph, form, [], tensors)
        return tensors

    def _add(
        self, graph: Graph, form: str, first: Sequence[str], outputs: Sequence[str], **extra: Any
    ) -> None:
        if self.steps:
            extra["steps"] = ",".join(step for step, _ in self.steps)
        extra |= {f"step_{i}": v for i, (_, v) in enumerate(self.steps) if v is not None}
        op_type, inputs = self.source + form, [*first, *self.inputs]
        name = graph.fresh_name(f"{self.name}_{op_type}")
        node = graph.add(ortcy_node(op_type, inputs, outputs, name, **self.attributes, **extra))
        for held in self.pool:  # `extend` would serialize each
            node.attribute.add().CopyFrom(held)
