"""The rewriting of an ONNX graph before it is loaded."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

if TYPE_CHECKING:
    from onnx import GraphProto, NodeProto


class GraphRewriter:
    """A builder of the nodes that take the place of some of a graph's. Their outputs are named after `prefix`."""

    def __init__(self, graph: "GraphProto", prefix: str) -> None:
        self._graph = graph
        self._prefix = prefix
        self._nodes: list[NodeProto] = []

    def add(self, operator: str, *inputs: str | ArrayLike, output: str = "", **attributes: Any) -> str:
        """Add a node, and return its output's name. An input is such a name, or else a constant."""
        from onnx import helper, numpy_helper

        names = [
            each if isinstance(each, str) else self.add("Constant", value=numpy_helper.from_array(np.asarray(each)))
            for each in inputs
        ]
        output = output or f"{self._prefix}/{len(self._nodes)}"
        self._nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def replace(self, is_chosen: Callable[["NodeProto"], bool], build: Callable[["NodeProto"], object]) -> None:
        """Call `build` for each chosen node in order. What it adds takes the place of that node."""
        for node in self._graph.node:
            if is_chosen(node):
                build(node)
            else:
                self._nodes.append(node)
        del self._graph.node[:]
        self._graph.node.extend(self._nodes)


def attributes_of(node: "NodeProto") -> dict[str, Any]:
    from onnx import helper

    return {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}
