"""Supplies the operator Solve, which skl2onnx writes for Gaussian processes and no runtime has."""

import numpy as np
from onnx import helper

from ortcy._graph.graph import MICROSOFT, Graph, attribute, node_name
from ortcy.report import NodeReport


def rewrite_solves(graph: Graph) -> list[NodeReport]:
    """Its matrix is a constant there, so it becomes a product with the inverse."""
    reports = []
    for node in graph.nodes("Solve", domain=MICROSOFT):
        matrix = graph.constant(node.input[0]) if len(node.input) == 2 else None
        if matrix is None or matrix.dtype.kind != "f":
            continue
        try:
            inverse = np.linalg.inv(matrix.astype(np.float64)).astype(matrix.dtype)
        except np.linalg.LinAlgError:
            continue
        inverse = inverse.T if attribute(node, "transposed") else inverse
        inputs = [graph.add_constant(inverse, f"{node.input[0]}_inverse"), node.input[1]]
        graph.remove(node)
        graph.add(helper.make_node("MatMul", inputs, node.output, node.name))
        reports.append(NodeReport(node_name(node), "Solve", True, "a product with the inverse"))
    return reports
