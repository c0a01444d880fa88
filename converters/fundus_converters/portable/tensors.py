"""Arithmetic that is recorded instead of computed, so that one description gives both file formats.

A `Tensor` behaves as a float32 numpy array of a fixed shape. There are no branches and no booleans: a truth
is 0 or 1, `*` is "and", `maximum` is "or", and `1 - x` is "not". Reductions keep their axis.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np

Value: TypeAlias = "Tensor | np.ndarray | float"


@dataclass(frozen=True, eq=False)
class Tensor:
    """An operation's result. `tflite_writer` and `onnx_writer` each know every kind of operation."""

    kind: str
    shape: tuple[int, ...]
    inputs: tuple["Tensor", ...] = field(default=(), repr=False)
    options: Mapping[str, Any] = field(default_factory=dict, repr=False)
    dtype: type = np.float32

    __array_ufunc__ = None  # has numpy leave `array * tensor` to the tensor

    def __bool__(self) -> bool:
        raise TypeError("A graph cannot branch. Use `where`.")

    def __add__(self, other: Value) -> "Tensor":
        return _binary("add", self, other)

    def __sub__(self, other: Value) -> "Tensor":
        return _binary("subtract", self, other)

    def __rsub__(self, other: Value) -> "Tensor":
        return _binary("subtract", other, self)

    def __mul__(self, other: Value) -> "Tensor":
        return _binary("multiply", self, other)

    def __truediv__(self, other: Value) -> "Tensor":
        return _binary("divide", self, other)

    def __rtruediv__(self, other: Value) -> "Tensor":
        return _binary("divide", other, self)

    def __pow__(self, exponent: Value) -> "Tensor":
        return _binary("power", self, exponent)

    def __radd__(self, other: Value) -> "Tensor":
        return self + other

    def __rmul__(self, other: Value) -> "Tensor":
        return self * other

    def __neg__(self) -> "Tensor":
        return self * -1

    def __abs__(self) -> "Tensor":
        return self.apply("abs")

    def __gt__(self, other: Any) -> "Tensor":
        return _binary("greater", self, other)

    def __lt__(self, other: Any) -> "Tensor":
        return _binary("greater", other, self)

    def __ge__(self, other: Any) -> "Tensor":
        return _binary("at_least", self, other)

    def __le__(self, other: Any) -> "Tensor":
        return _binary("at_least", other, self)

    def __matmul__(self, other: Value) -> "Tensor":
        right = as_tensor(other)
        if len(right.shape) == 2 and len(self.shape) != 2:
            return (self.reshape(-1, self.shape[-1]) @ right).reshape(*self.shape[:-1], -1)
        assert self.shape[-1] == right.shape[-2] and self.shape[:-2] == right.shape[:-2], (self, right)
        return Tensor("matmul", (*self.shape[:-1], right.shape[-1]), (self, right))

    def __rmatmul__(self, other: np.ndarray) -> "Tensor":
        """A matrix, applied along the first axis."""
        return (as_tensor(other) @ self.reshape(self.shape[0], -1)).reshape(-1, *self.shape[1:])

    def __getitem__(self, key: Any) -> "Tensor":
        """Slices without a step. A whole number keeps its axis, with a length of one."""
        key = key if isinstance(key, tuple) else (key,)
        if key[0] is ...:
            key = (slice(None),) * (len(self.shape) - len(key) + 1) + key[1:]
        key += (slice(None),) * (len(self.shape) - len(key))
        spans = [
            range(length)[part if isinstance(part, slice) else slice(part, part + 1 or None)]
            for part, length in zip(key, self.shape, strict=True)
        ]
        if tuple(map(len, spans)) == self.shape:
            return self
        starts = [span.start for span in spans]
        return Tensor("slice", tuple(map(len, spans)), (self,), {"starts": starts}, self.dtype)

    def columns(self) -> list["Tensor"]:
        return [self[..., column] for column in range(self.shape[-1])]

    def apply(self, kind: str) -> "Tensor":
        """One of abs, sqrt, exp, floor, round and sigmoid; or finite, which makes NaN and infinities 0."""
        return Tensor(kind, self.shape, (self,))

    def clip(self, low: Value, high: Value) -> "Tensor":
        return minimum(maximum(self, low), high)

    def astype(self, dtype: type) -> "Tensor":
        return self if dtype == self.dtype else Tensor("cast", self.shape, (self,), dtype=dtype)

    def reshape(self, *shape: int) -> "Tensor":
        shape = np.broadcast_to(0, self.shape).reshape(shape).shape
        source = self.inputs[0] if self.kind == "reshape" else self
        return source if shape == source.shape else Tensor("reshape", shape, (source,), dtype=self.dtype)

    def transpose(self, *order: int) -> "Tensor":
        shape = tuple(self.shape[axis] for axis in order)
        return Tensor("transpose", shape, (self,), {"order": order}, self.dtype)

    def take(self, indices: "Value | Sequence[int]") -> "Tensor":
        """Along the first axis. The indices must lie on it."""
        places = indices.astype(np.int32) if isinstance(indices, Tensor) else constant(indices, np.int32)
        return Tensor("take", (*places.shape, *self.shape[1:]), (self, places), dtype=self.dtype)

    def sum(self, axis: int = -1) -> "Tensor":
        return self._reduce("sum", axis)

    def max(self, axis: int = -1) -> "Tensor":
        return self._reduce("max", axis)

    def min(self, axis: int = -1) -> "Tensor":
        return self._reduce("min", axis)

    def mean(self, axis: int = -1, *, weights: "Tensor | None" = None) -> "Tensor":
        """Zero where all the weights are."""
        if weights is None:
            return self._reduce("mean", axis)
        return (self * weights).sum(axis) / maximum(weights.sum(axis), 1e-6)

    def largest(self, count: int, *, indices: bool = False) -> "Tensor":
        """The largest values along the last axis, in falling order, or else their indices."""
        options, dtype = {"indices": indices}, np.int32 if indices else np.float32
        return Tensor("largest", (*self.shape[:-1], count), (self,), options, dtype)

    def _reduce(self, kind: str, axis: int) -> "Tensor":
        axis %= len(self.shape)
        return Tensor(kind, (*self.shape[:axis], 1, *self.shape[axis + 1 :]), (self,), {"axis": axis})


def constant(values: Any, dtype: type = np.float32) -> Tensor:
    array: np.ndarray = np.ascontiguousarray(values, dtype)
    return Tensor("constant", array.shape, options={"values": array}, dtype=dtype)


def as_tensor(value: Value) -> Tensor:
    return value if isinstance(value, Tensor) else constant(value)


def picture_input(size: int) -> Tensor:
    return Tensor("input", (1, size, size, 3), dtype=np.uint8)


def run_network(name: str, pixels: Tensor, shapes: Mapping[str, tuple[int, ...]]) -> dict[str, Tensor]:
    """A bundle's network, on RGB values that it rounds and clips to bytes. Its outputs are real values."""
    call = Tensor("network", (), (pixels,), {"name": name})
    return {output: Tensor("output", shape, (call,), {"name": output}) for output, shape in shapes.items()}


def maximum(a: Value, b: Value) -> Tensor:
    return _binary("maximum", a, b)


def minimum(a: Value, b: Value) -> Tensor:
    return _binary("minimum", a, b)


def where(truth: Tensor, yes: Value, no: Value) -> Tensor:
    """Both must be finite, since both are computed."""
    return truth * (yes - no) + no


def sqrt(values: Tensor) -> Tensor:
    """Zero for a negative value."""
    return maximum(values, 0).apply("sqrt")


def hypot(x: Tensor, y: Tensor) -> Tensor:
    return (x * x + y * y).apply("sqrt")


def concatenate(parts: Iterable[Value], axis: int = -1) -> Tensor:
    tensors = tuple(map(as_tensor, parts))
    if len(tensors) == 1:
        return tensors[0]
    shape = np.concatenate([np.empty(tensor.shape, bool) for tensor in tensors], axis).shape
    return Tensor("concatenate", shape, tensors, {"axis": axis % len(shape)}, tensors[0].dtype)


def first(truths: Tensor) -> Tensor:
    """Only the first that holds along the last axis."""
    return maximum(truths - truths @ np.triu(np.ones((truths.shape[-1],) * 2), 1), 0)


def best(values: Tensor) -> Tensor:
    """1 at the first of the largest values along the last axis, and 0 elsewhere."""
    return first(values >= values.max())


def local_maxima(planes: Tensor) -> Tensor:
    """The largest of each 3 × 3 neighbourhood, in height × width × channels."""
    return Tensor("max_pool", (1, *planes.shape), (planes.reshape(1, *planes.shape),)).reshape(*planes.shape)


def least_squares(terms: Tensor, targets: Tensor, weights: Tensor, ridge: float) -> Tensor:
    """For each of a batch, the sum of `terms` (batch × unknowns × points) that is nearest to `targets`."""
    batch, unknowns, points = terms.shape
    known = concatenate([terms, targets.reshape(batch, 1, points)], 1).transpose(0, 2, 1)
    system = (terms * weights.reshape(batch, 1, points)) @ known + ridge * np.eye(unknowns, unknowns + 1)
    for pivot, unit in enumerate(np.eye(unknowns)):  # Gauss-Jordan; the ridge keeps each pivot positive
        row = system[:, pivot]
        system = system - (system[..., pivot] - unit[:, None]) * (row / maximum(row[..., pivot], ridge))
    return system[..., unknowns].reshape(batch, unknowns)


def in_order(outputs: Iterable[Tensor]) -> list[Tensor]:
    """All that the outputs need, each after its own inputs."""
    done: dict[Tensor, None] = {}
    waiting = list(outputs)
    while waiting:
        if needed := [tensor for tensor in waiting[-1].inputs if tensor not in done]:
            waiting += needed
        else:
            done[waiting.pop()] = None
    return list(done)


def _binary(kind: str, a: Value, b: Value) -> Tensor:
    left, right = as_tensor(a), as_tensor(b)
    assert left.dtype == right.dtype == np.float32, (left, right)
    return Tensor(kind, np.broadcast_shapes(left.shape, right.shape), (left, right))
