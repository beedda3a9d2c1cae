"""Rewrite an ONNX model so that its matrix products run in int8, with a scale for each token.

ONNX Runtime's own quantiser has one scale for a whole batch, so a text's vector would depend on its neighbours.
"""

import numpy as np
from onnx import ModelProto, NodeProto, TensorProto, numpy_helper
from onnx.helper import make_node, make_opsetid

WEIGHT_LEVELS = 63  # 7 bits cannot overflow on processors without VNNI, so an index can move between them
_RUNTIME = "com.microsoft"
_STEP, _ZERO, _LAST = "querybag/step", "querybag/zero", "querybag/last"
_AXES_AS_INPUT = 18  # from this opset on


def quantise(model: ModelProto) -> None:
    graph, opsets = model.graph, {opset.domain: opset.version for opset in model.opset_import}
    weights = {own.name: own for own in graph.initializer if len(own.dims) == 2 and own.data_type == TensorProto.FLOAT}
    added: dict[str, np.ndarray] = {
        _STEP: np.array(1 / 127, np.float32),
        _ZERO: np.array(128, np.uint8),
        _LAST: np.array([-1], np.int64),
    }
    nodes, scaled = list[NodeProto](), set[str]()
    for node in graph.node:
        if node.op_type != "MatMul" or node.input[1] not in weights:
            nodes.append(node)
            continue
        (source, name), (target,) = node.input, node.output
        matrix = numpy_helper.to_array(weights[name])
        added[f"{name}/scales"] = scales = np.maximum(np.abs(matrix).max(axis=0), 1e-30) / WEIGHT_LEVELS
        added[f"{name}/codes"] = np.rint(matrix / scales).astype(np.int8)
        if source not in scaled:
            scaled.add(source)
            nodes += _by_token(source, opsets.get("", 0))
        factors = [f"{source}/codes", f"{name}/codes", _STEP, f"{name}/scales", _ZERO]
        nodes.append(make_node("MatMulIntegerToFloat", factors, [f"{target}/unscaled"], domain=_RUNTIME))
        nodes.append(make_node("Mul", [f"{target}/unscaled", f"{source}/largest"], [target]))
    used = {name for node in nodes for name in node.input} | {feed.name for feed in graph.input}
    for name in weights.keys() - used:
        graph.initializer.remove(weights[name])
    graph.initializer.extend(numpy_helper.from_array(array, name) for name, array in added.items())
    del graph.node[:]
    graph.node.extend(nodes)
    if _RUNTIME not in opsets:
        model.opset_import.append(make_opsetid(_RUNTIME, 1))


def _by_token(source: str, opset: int) -> list[NodeProto]:
    sizes, largest, unit = (f"{source}/{name}" for name in ("sizes", "largest", "unit"))
    return [
        make_node("Abs", [source], [sizes]),
        make_node("ReduceMax", [sizes, _LAST], [largest])
        if opset >= _AXES_AS_INPUT
        else make_node("ReduceMax", [sizes], [largest], axes=[-1]),
        make_node("Div", [source, largest], [unit]),
        make_node("QuantizeLinear", [unit, _STEP, _ZERO], [f"{source}/codes"]),
    ]
