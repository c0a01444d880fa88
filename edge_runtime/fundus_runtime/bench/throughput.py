"""How many queries a second a device gives when there is always another photograph waiting."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import cycle, islice, takewhile
from time import perf_counter

import numpy as np

from fundus_runtime.backends import Session, open_model, open_session
from fundus_runtime.bench.measurement import Throughput
from fundus_runtime.bench.plan import Trial
from fundus_runtime.bench.workloads import Screening, Workload, default_shape, random_tensor
from fundus_runtime.bundle import network_file
from fundus_runtime.data import Case
from fundus_runtime.errors import BackendError
from fundus_runtime.parallel import map_in_order

_TOLERANCE = 0.05  # of an output's largest value; a GPU's kernels differ with the batch, and float16 rounds


def on_all_cores(workload: Workload, cases: Sequence[Case], cores: int, seconds: float) -> Throughput:
    """From the file to the decision, a stream to each core, as `screen` runs on a folder."""
    for _ in map_in_order(workload.query_beside_others, islice(cycle(cases), 2 * cores), cores):
        pass  # each stream loads its own networks
    started = perf_counter()
    numbered = takewhile(
        lambda pair: pair[0] < 2 * cores or perf_counter() - started < seconds, enumerate(cycle(cases))
    )
    count = sum(1 for _ in map_in_order(workload.query_beside_others, (case for _, case in numbered), cores))
    return Throughput(round(count / (perf_counter() - started), 2), cores)


def in_batches(workload: Workload, trial: Trial, batch: int, seconds: float) -> Throughput:
    """The networks alone, on pictures that are already prepared. Every picture goes through each of them.

    Raises:
        BackendError: If a network cannot run in batches, or then gives other answers.
    """
    if isinstance(workload, Screening):
        bundle = workload.screener.bundle
        names = [network.name for network in bundle.manifest.networks]
        files = {
            network_file(name, "onnx"): with_batch(bundle.network(name, "onnx"), batch) for name in names
        }
        pairs = [
            [
                open_session(one, name, trial.backend, trial.threads)
                for one in (bundle, replace(bundle, files=files))
            ]
            for name in names
        ]
    else:
        model = trial.model.read_bytes()
        pairs = [[open_model(one, trial.backend, trial.threads) for one in (model, with_batch(model, batch))]]
    runs = [(batched, _checked_inputs(single, batched, trial, batch)) for single, batched in pairs]
    started, count = perf_counter(), 0
    while count < 2 * batch or perf_counter() - started < seconds:
        for session, tensors in runs:
            session.infer(tensors)
        count += batch
    return Throughput(round(count / (perf_counter() - started), 2), batch)


def with_batch(model: bytes, batch: int) -> bytes:
    """An ONNX graph that was made for one picture, for `batch` of them."""
    try:
        import onnx
        from onnx import numpy_helper
    except ImportError as error:
        raise BackendError(f"Batches need the onnx package ({error}): pip install onnx") from error
    loaded = onnx.load_from_string(model)
    graph = loaded.graph
    constants = {tensor.name: tensor for tensor in graph.initializer}
    for value in graph.input:
        if value.name not in constants and (sides := value.type.tensor_type.shape.dim):
            sides[0].dim_value = batch
    for value in graph.output:
        value.type.tensor_type.ClearField("shape")
    del graph.value_info[:]
    for number, node in enumerate(graph.node):
        place = {"Reshape": 1, "Resize": 3}.get(
            node.op_type, len(node.input)
        )  # of the input that holds a shape
        if place < len(node.input) and node.input[place] in constants and node.input[0] not in constants:
            shape = numpy_helper.to_array(constants[node.input[place]]).copy()
            if len(shape) and shape[0] == 1:
                shape[0] = batch
                node.input[place] = name = f"batched_shape_{number}"
                graph.initializer.append(numpy_helper.from_array(shape, name))
    return loaded.SerializeToString()


def _checked_inputs(single: Session, batched: Session, trial: Trial, batch: int) -> list[np.ndarray]:
    """A batch of different inputs, whose last gives the answer that it gives alone."""
    shapes = trial.shapes or [default_shape(one) for one in single.inputs]
    tensors = [
        random_tensor(one, (batch, *shape[1:])) for one, shape in zip(single.inputs, shapes, strict=True)
    ]
    together, alone = batched.infer(tensors), single.infer([tensor[-1:] for tensor in tensors])
    for many, one in zip(together, alone, strict=True):
        tolerance = _TOLERANCE * float(np.abs(one.astype(float)).max(initial=0))
        if many.shape != (batch, *one.shape[1:]) or not np.allclose(many[-1:], one, rtol=0, atol=tolerance):
            raise BackendError("The network gives other answers in a batch")
    return tensors
