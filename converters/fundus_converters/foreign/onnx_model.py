"""Gives a foreign ONNX graph the input and outputs of a bundle's network, and makes it int8."""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, compose, helper, numpy_helper, version_converter

from fundus_converters.errors import ConversionError
from fundus_converters.foreign.contract import (
    CHANNELS,
    LEAST_PROBABILITY,
    LEAST_SUM,
    SCALES,
    Activation,
    Contract,
    InputShape,
    chosen_output,
    only_input,
)
from fundus_converters.methods import RANGE_PICTURES, Draw, Quantized
from fundus_runtime.backends.onnx import OnnxSession
from fundus_runtime.bundle import Format

_OPSET = 13  # the first with a scale for each channel
_ACTIVATIONS: dict[str, Activation] = {"Softmax": "softmax", "LogSoftmax": "softmax", "Sigmoid": "sigmoid"}
_REARRANGING = {"Identity", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Transpose"}
_INTEGER = {"QuantizeLinear", "DynamicQuantizeLinear", "QLinearConv", "ConvInteger"}
_KERNELS = {"Conv", "ConvTranspose", "Gemm", "MatMul"}
_THEIRS, _OURS = "model/", "adapter/"
_NO_TRAINING = "An ONNX model gets no quantization-aware training."


class OnnxModel:
    """A `ForeignModel`."""

    format: Format = "onnx"

    def __init__(self, path: Path, size: int | None, output: str | None) -> None:
        model = onnx.load(path, format="protobuf")
        _keep_ends(model.graph, output)
        self._session = OnnxSession(model.SerializeToString(), 1)
        self.input = InputShape.of(self._session.inputs[0].shape, size)
        self.is_quantized = self.rounds = any(node.op_type in _INTEGER for node in model.graph.node)
        if max(one.version for one in model.opset_import if one.domain in ("", "ai.onnx")) < _OPSET:
            model.ir_version = max(model.ir_version, 7)
            model = version_converter.convert_version(model, _OPSET)
        for number, node in enumerate(model.graph.node):
            node.name = f"{number}"
        self._model = compose.add_prefix(model, _THEIRS)
        self.last_activation = _cut_activation(self._model.graph)

    def run(self, values: np.ndarray) -> np.ndarray:
        return self._session.infer([values.astype(self._session.inputs[0].dtype)])[0]

    def has_maps(self) -> bool:
        return False

    def adapted(self, contract: Contract) -> bytes:
        model = onnx.ModelProto()
        model.CopyFrom(self._model)
        graph, size = model.graph, self.input.size
        [source], [target], body = graph.input, graph.output, list(graph.node)
        first, last = _Nodes(graph, "in"), _Nodes(graph, "out")
        first.add(
            "Cast", self._scaled(first, contract), to=source.type.tensor_type.elem_type, name=source.name
        )
        logits, shape = (
            self._logits(last, last.add("Cast", target.name, to=TensorProto.FLOAT), contract),
            contract.output,
        )
        wanted = [1, *((shape.height, shape.width) if shape.is_mask else ()), len(contract.head.names)]
        last.add("Reshape", logits, np.array(wanted, np.int64), name=contract.output_name)
        ends = {"pixels": (1, size, size, 3), contract.output_name: wanted}
        inputs, outputs = (
            [helper.make_tensor_value_info(name, TensorProto.FLOAT, ends[name])] for name in ends
        )
        nodes = [*first.nodes, *body, *last.nodes]
        graph.CopyFrom(helper.make_graph(nodes, "fundus-edge", inputs, outputs, graph.initializer))
        return model.SerializeToString()

    def quantize(self, adapted: bytes, draw: Draw, method: str, steps: int) -> Quantized:
        if method == "float32":
            return Quantized(adapted, method)
        if method not in ("auto", "post-training"):
            raise ConversionError("An ONNX model can be converted only by --method post-training or float32.")
        random = np.random.default_rng(0)
        return Quantized(
            _to_int8(adapted, [draw(random) for _ in range(RANGE_PICTURES)]), "post-training", _NO_TRAINING
        )

    def _scaled(self, nodes: "_Nodes", contract: Contract) -> str:
        (centre, spread), picture = SCALES[contract.scale], self.input
        x = nodes.add("Div", nodes.add("Sub", "pixels", centre), spread)
        if contract.channels != "rgb":
            x = nodes.add("MatMul", x, CHANNELS[contract.channels])
        if picture.height != picture.width:
            sizes = np.array((1, picture.channels, picture.height, picture.width), np.int64)
            x = nodes.add(
                "Resize", nodes.add("Transpose", x, perm=(0, 3, 1, 2)), "", "", sizes, mode="linear"
            )
            x = nodes.add("Transpose", x, perm=(0, 2, 3, 1))
        return nodes.add("Transpose", x, perm=(0, 3, 1, 2)) if picture.channels_first else x

    def _logits(self, nodes: "_Nodes", x: str, contract: Contract) -> str:
        shape, head = contract.output, contract.head
        if shape.channels_first:
            x = nodes.add("Reshape", x, np.array((shape.channels, -1), np.int64))
            x = nodes.add("Transpose", x, perm=(1, 0))
        x = nodes.add("Reshape", x, np.array((-1, shape.channels), np.int64))
        if contract.gives_probabilities and not self.last_activation:
            yes = nodes.add("Log", nodes.add("Max", x, LEAST_PROBABILITY))
            if head.exclusive:
                x = yes
            else:
                x = nodes.add(
                    "Sub", yes, nodes.add("Log", nodes.add("Max", nodes.add("Sub", 1, x), LEAST_PROBABILITY))
                )
        if head.is_linear:
            return nodes.add("MatMul", x, head.linear)
        x = nodes.add("Softmax", x, axis=-1)
        sums = (
            nodes.add("Add", nodes.add("MatMul", x, side), LEAST_SUM)
            for side in (head.positive, head.negative)
        )
        return nodes.add("Sub", *(nodes.add("Log", one) for one in sums))


class _Nodes:
    """New nodes for a graph. An input that is not a tensor's name becomes a constant."""

    def __init__(self, graph: onnx.GraphProto, part: str) -> None:
        self._graph, self._prefix = graph, f"{_OURS}{part}"
        self.nodes: list[onnx.NodeProto] = []

    def add(self, kind: str, *inputs: Any, name: str = "", **attributes: Any) -> str:
        own, names = f"{self._prefix}{len(self.nodes)}", []
        for place, value in enumerate(inputs):
            names.append(value if isinstance(value, str) else f"{own}_{place}")
            if not isinstance(value, str):
                array = np.asarray(
                    value, np.int64 if getattr(value, "dtype", None) == np.int64 else np.float32
                )
                self._graph.initializer.append(numpy_helper.from_array(array, names[-1]))
        self.nodes.append(helper.make_node(kind, names, [name or own], own, **attributes))
        return name or own


def _keep_ends(graph: onnx.GraphProto, output: str | None) -> None:
    """One input and one output. Old exporters list the weights among the inputs too."""
    constants = {tensor.name for tensor in graph.initializer}
    source = only_input([one.name for one in graph.input if one.name not in constants])
    for ends, name in (
        (graph.input, source),
        (graph.output, chosen_output([one.name for one in graph.output], output)),
    ):
        for other in [one for one in ends if one.name != name]:
            ends.remove(other)


def _before(graph: onnx.GraphProto, name: str, passed: set[str]) -> onnx.NodeProto | None:
    """The nearest node above a tensor that is not of these kinds."""
    producers = {output: node for node in graph.node for output in node.output}
    while (node := producers.get(name)) and node.op_type in passed:
        name = node.input[0]
    return node


def _cut_activation(graph: onnx.GraphProto) -> Activation | None:
    last = _before(graph, graph.output[0].name, _REARRANGING)
    if last is None or last.op_type not in _ACTIVATIONS:
        return None
    activation, last.op_type = _ACTIVATIONS[last.op_type], "Identity"
    del last.attribute[:]
    return activation


def _to_int8(adapted: bytes, pictures: list[np.ndarray]) -> bytes:
    """By onnxruntime's quantizer. The adapter and a classifier's last layer stay in floating point."""
    from onnxruntime.quantization import CalibrationDataReader, QuantType, quant_pre_process, quantize_static

    class Pictures(CalibrationDataReader):
        def get_next(self) -> dict[str, np.ndarray] | None:
            return {"pixels": pictures.pop()[None].astype(np.float32)} if pictures else None

    with tempfile.TemporaryDirectory() as folder:
        whole, folded, made = (Path(folder, f"{name}.onnx") for name in ("whole", "folded", "int8"))
        whole.write_bytes(adapted)
        try:
            quant_pre_process(whole, folded, skip_symbolic_shape=True)  # folds batch norm in
            graph = onnx.load(folded).graph
            theirs = [
                index
                for index, node in enumerate(graph.node)
                if node.op_type in _KERNELS and node.name.startswith(_THEIRS)
            ]
            end = theirs[-1] + (graph.output[0].name == "masks" or len(theirs) == 1)
            kept = [node.name for i, node in enumerate(graph.node) if not theirs[0] <= i < end]
            options = {"per_channel": True, "activation_type": QuantType.QUInt8, "nodes_to_exclude": kept}
            quantize_static(folded, made, Pictures(), **options)
        except Exception as error:  # onnxruntime's errors share no narrower class
            raise ConversionError(
                f"onnxruntime cannot make the model int8 ({error}). Use --method float32."
            ) from error
        return made.read_bytes()
