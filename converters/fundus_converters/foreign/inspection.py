"""Finds what would run code or touch files when a model is loaded, by reading the file as data first."""

import builtins
import json
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

# The parts of Keras that describe a network. Others, such as `utils`, can fetch and write files.
_KERAS_MODULE = re.compile(
    r"(?:tf_keras|keras|tensorflow\.keras)(?:\.src)?"
    r"(?:$|\.(?:layers|models|engine|ops|activations|initializers|regularizers|constraints|dtype_policies"
    r"|mixed_precision|backend|random|legacy\.layers|applications\.\w+$)\b)"
)
_CODE_CLASSES = {
    "Lambda": "a Lambda layer",
    "__lambda__": "a Python function",
    "TorchModuleWrapper": "a pickled PyTorch module",
    "TFSMLayer": "a layer that loads another file",
    "JaxLayer": "a JAX function",
    "FlaxLayer": "a Flax module",
}
# Keras 2 stores a bare `+` or `tf.nn.relu` by its name in TensorFlow, and calls whatever is named.
_ARITHMETIC = re.compile(
    r"(?:compat\.v1\.)?(?:(?:math|nn|linalg|image|__operators__)\.\w+|cast|clip_by_value|concat|convert_to_tensor|einsum"
    r"|expand_dims|gather|identity|ones_like|pad|repeat|reshape|reverse|shape|slice|split|squeeze|stack"
    r"|stop_gradient|strided_slice|tile|transpose|unstack|where|zeros_like)"
)
_OUTSIDE_OPERATORS = re.compile(
    r"PyFunc|File|Reader|Dataset|Summary|Debug|Rpc|Print|Save|MergeV2|ImmutableConst"
)
_SAVING = {"SaveV2", "MergeV2Checkpoints", "ShardedFilename"}  # every SavedModel has these, to save itself
_NOT_LOADED = ("compile_config", "training_config")


def keras_description(path: Path, kind: str) -> tuple[int, list[str]]:
    """The major version of Keras that wrote a .keras or HDF5 file, and what in it would run code."""
    if kind == "keras":
        with zipfile.ZipFile(path) as archive:
            version = json.loads(archive.read("metadata.json"))["keras_version"]
            config = json.loads(archive.read("config.json"))
            pickled = [name for name in archive.namelist() if name.endswith((".npz", ".pkl"))]
        return int(version.partition(".")[0]), sorted(
            {*_code_in(config), *(f"{n}, which may be a pickle" for n in pickled)}
        )
    import h5py

    with h5py.File(path) as file:
        if "model_config" not in file.attrs:
            raise ValueError("it holds only weights. Save the whole model, with `model.save`")
        version, config = file.attrs.get("keras_version", "2"), json.loads(file.attrs["model_config"])
    version = version.decode() if isinstance(version, bytes) else version
    return int(version.partition(".")[0]), sorted(set(_code_in(config)))


def _code_in(config: Any) -> Iterator[str]:
    if isinstance(config, list):
        for item in config:
            yield from _code_in(item)
    if not isinstance(config, dict):
        return
    name, module, inner = config.get("class_name"), config.get("module"), config.get("config", {})
    if name in _CODE_CLASSES:
        yield _CODE_CLASSES[name]
    elif name in ("TFOpLambda", "SlicingOpLambda") and not _ARITHMETIC.fullmatch(inner["function"]):
        yield f"a call of tf.{inner['function']}"
    elif name == "TensorFlowOpLayer" and _OUTSIDE_OPERATORS.search(inner["node_def"]["op"]):
        yield f"the operator {inner['node_def']['op']}"
    elif module and not (_KERAS_MODULE.match(module) or _is_activation(name, module, inner)):
        yield f"{inner if name == 'function' else name}, from the module {module}"
    else:
        yield from _code_in([value for key, value in config.items() if key not in _NOT_LOADED])


def _is_activation(name: Any, module: str, inner: Any) -> bool:
    """Keras files its own functions, such as relu6, under "builtins", where Python has `eval`."""
    return (module, name) == ("builtins", "function") and not hasattr(builtins, inner)


def saved_model_risks(folder: Path) -> list[str]:
    """The operators in a SavedModel that call Python, or that read or write files."""
    from tensorflow.core.protobuf import saved_model_pb2

    saved, found = saved_model_pb2.SavedModel.FromString((folder / "saved_model.pb").read_bytes()), set()
    for graph in (meta.graph_def for meta in saved.meta_graphs):
        nodes = [(node.name, node) for node in graph.node]
        nodes += [(one.signature.name, node) for one in graph.library.function for node in one.node_def]
        for place, node in nodes:
            saves_itself = node.op in _SAVING and re.match(r"__inference__traced_save_|save(_\d+)?/", place)
            if _OUTSIDE_OPERATORS.search(node.op) and not saves_itself:
                found.add(f"the operator {node.op}")
    return sorted(found)
