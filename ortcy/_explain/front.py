"""The part of a model that leads up to its last estimator."""

from copy import deepcopy

from onnx import ModelProto, NodeProto, TensorProto, helper

from ortcy._graph.graph import Graph, domain_of, reads


class Front:
    """All inputs stay, so that it takes the same data as the model."""

    def __init__(self, graph: Graph, name: str) -> None:
        self.output = graph.fresh_name("explanation")
        needed, nodes = {name}, []
        for node in reversed(graph.in_order()):
            if needed.intersection(node.output):
                nodes.append(node)
                needed.update(reads(node))
        needed.update(value.name for value in graph.proto.input)
        constants = [tensor for tensor in graph.proto.initializer if tensor.name in needed]
        declared = [value for value in graph.proto.value_info if value.name in needed]
        self._model = helper.make_model(
            helper.make_graph(
                nodes[::-1], "front", graph.proto.input, [], constants, value_info=declared
            ),
            opset_imports=graph.model.opset_import,
            functions=graph.model.functions,
            ir_version=graph.model.ir_version,
            producer_name=graph.model.producer_name,
        )
        self.is_empty = all(node.op_type == "Identity" for node in nodes)
        self._is_whole = graph.element_type(name) in (TensorProto.INT32, TensorProto.INT64)
        # `convert` has a Binarizer fail the run on what the library refuses, and it may be fused.
        behind = [node for node in graph.nodes() if needed.isdisjoint(node.output)]
        self.lacks_guards = any(node.op_type in ("Binarizer", "RowProgram") for node in behind)

    def ending_in(self, last: NodeProto, element: int, shape: list[int | None]) -> ModelProto:
        """`last` reads the estimator's input, and writes `output`."""
        model = deepcopy(self._model)
        if self._is_whole:
            reals = f"{self.output}_reals"
            model.graph.node.append(
                helper.make_node("Cast", last.input, [reals], to=TensorProto.FLOAT)
            )
            last.input[0] = reals
        model.graph.node.append(last)
        model.graph.output.append(helper.make_tensor_value_info(self.output, element, shape))
        imported = set(map(domain_of, model.opset_import))
        for domain, version in {last.domain: 1, "": 13}.items():
            if domain not in imported:
                model.opset_import.append(helper.make_opsetid(domain, version))
        return model
