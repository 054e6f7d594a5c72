"""What a model declares about itself."""

from dataclasses import dataclass, field
from typing import NamedTuple

from ortcy._dtypes import onnx_name

Dimension = int | str | None


class _ValueType(NamedTuple):
    """`element` is a tensor's element type or a map's key type. No dimensions may mean any rank."""

    kind: str  # tensor, sparse_tensor, seq, map, optional or opaque
    element: int = 0
    dimensions: tuple[Dimension, ...] = ()
    inner: "_ValueType | None" = None

    def __str__(self) -> str:
        parts = [onnx_name(self.element)] if self.element else []
        parts += [str(self.inner)] if self.inner else []
        return f"{self.kind}({','.join(parts)})"

    @property
    def present(self) -> "_ValueType":
        """The type of the value, if there is one."""
        return self.inner if self.inner and self.kind == "optional" else self


@dataclass(frozen=True)
class NodeArg:
    """An input or an output of a model.

    Attributes:
        name: Its name in the graph.
        type: Its type as ONNX writes it.
        shape: For each dimension, a size, the name of a size, or None.

    Example:
        >>> ortcy.OrtSession("model.onnx").get_inputs()
        [NodeArg(name='X', type='tensor(float)', shape=[None, 8])]
    """

    name: str
    type: str
    shape: list[Dimension]


@dataclass(frozen=True)
class ModelMetadata:
    """The descriptive fields of a model, under onnxruntime's names.

    Attributes:
        producer_name: The tool that wrote the model.
        graph_name: The name of its graph.
        graph_description: The graph's `doc_string`.
        domain: The model's domain.
        description: The model's `doc_string`.
        version: Its `model_version`.
        custom_metadata_map: Its `metadata_props`.

    Example:
        >>> ortcy.OrtSession("model.onnx").get_modelmeta().producer_name
        'skl2onnx'
    """

    producer_name: str
    graph_name: str
    graph_description: str
    domain: str
    description: str
    version: int
    custom_metadata_map: dict[str, str] = field(default_factory=dict)


class AssignedNode(NamedTuple):
    """A node of the optimized graph."""

    name: str
    domain: str
    op_type: str


class AssignedSubgraph(NamedTuple):
    """Nodes that one execution provider runs."""

    ep_name: str
    nodes: tuple[AssignedNode, ...]

    def get_nodes(self) -> list[AssignedNode]:
        """The nodes, by onnxruntime's name."""
        return list(self.nodes)
