"""ONNX graphs, run by ONNX Runtime on the CPU."""

import posixpath
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from certify.bounds.arrays import Floats
from certify.errors import InputError, SettingError
from certify.formats.target import Target
from certify.models.base import (
    Model,
    Signature,
    as_numbers,
    improper,
    likeliest,
    per_class,
    require_numbers,
)
from certify.models.libraries import library
from certify.models.names import class_names, input_names, stated_classes
from certify.notices import Notice
from certify.text import listed, quoted

_UNCHANGED = ("Identity", "Cast", "Reshape", "Flatten", "Squeeze", "Unsqueeze")
_CLASSES = ("classlabels_strings", "classlabels_int64s", "classlabels_ints")
_KNOWN = ("cats_strings", "cats_int64s", "keys_strings", "keys_int64s")


class Graph:
    def __init__(self, content: bytes, name: str, beside: Callable[[str], bytes]) -> None:
        """`beside` gives a file that the digest covers, by its path from the model's file."""
        self._onnx = library("onnx", name)
        self.proto = self._onnx.load_model_from_string(content)
        if not self.proto.graph.output:
            raise InputError(f"{name}: this ONNX file is damaged or has no output. Save it again.")
        for tensor in _tensors(self.proto):
            if tensor.data_location == tensor.EXTERNAL:
                _embed(tensor, name, beside)
        self._makers = {made: node for node in self.proto.graph.node for made in node.output}
        self._constants = {tensor.name: tensor for tensor in self.proto.graph.initializer}

    def maker(self, value: str) -> Any:
        """Return the node that computes a value, past those that only change its type or shape."""
        node = self._makers.get(value)
        for _ in self._makers:
            if node is None or node.op_type not in _UNCHANGED:
                break
            node = self._makers.get(node.input[0])
        return node

    def classes(self, output: str, is_label: bool) -> list[Any]:
        """Return the classes that this output chooses among, in the order of their scores."""
        node = self.maker(output)
        if is_label and node is not None and node.op_type in ("ArrayFeatureExtractor", "Gather"):
            return self._constant(node.input[0])
        return self._attribute(node, _CLASSES) if node is not None else []

    def categories(self, inputs: Mapping[str, Sequence[int]]) -> dict[int, list[Any]]:
        """Return an encoder's known values, for each column that reaches one unchanged."""
        origins = {name: list(columns) for name, columns in inputs.items()}
        known: dict[int, list[Any]] = {}
        for node in self.proto.graph.node:
            source = node.input[2:] if node.op_type == "Where" else node.input  # An imputer's way.
            columns = origins.get(source[0]) if source else None
            if columns is None:
                continue
            if node.op_type in (*_UNCHANGED, "Where", "Imputer"):
                origins[node.output[0]] = columns
            elif node.op_type == "Concat" and all(name in origins for name in node.input):
                origins[node.output[0]] = [at for name in node.input for at in origins[name]]
            elif node.op_type in ("Gather", "ArrayFeatureExtractor"):
                chosen = self._constant(node.input[1])
                if chosen and all(0 <= at < len(columns) for at in chosen):
                    origins[node.output[0]] = [columns[at] for at in chosen]
            elif _encodes(node) and len(columns) == 1 and (values := self._attribute(node, _KNOWN)):
                known[columns[0]] = list(dict.fromkeys([*known.get(columns[0], ()), *values]))
        return known

    def _constant(self, name: str) -> list[Any]:
        if name not in self._constants:
            return []
        return _decoded(self._onnx.numpy_helper.to_array(self._constants[name]).ravel().tolist())

    def _attribute(self, node: Any, names: Sequence[str]) -> list[Any]:
        found = (item.strings or item.ints for item in node.attribute if item.name in names)
        return _decoded(next(filter(None, found), []))


def _encodes(node: Any) -> bool:
    """A table of one key only tests for that value, as an imputer of text does."""
    keys = (item.strings or item.ints for item in node.attribute if item.name in _KNOWN)
    return bool(node.op_type == "OneHotEncoder" or len(next(keys, ())) > 1)


def _decoded(values: Sequence[Any]) -> list[Any]:
    return [value.decode() if isinstance(value, bytes) else value for value in values]


def _tensors(message: Any) -> Iterator[Any]:
    """Every tensor, also in attributes, subgraphs and functions."""
    if message.DESCRIPTOR.name == "TensorProto":
        yield message
        return
    for field, value in message.ListFields():
        if field.message_type is not None:
            for part in [value] if hasattr(value, "ListFields") else value:
                yield from _tensors(part)


def _embed(tensor: Any, name: str, beside: Callable[[str], bytes]) -> None:
    """Put the weights into the graph, so that the runtime itself opens no file."""
    entries = {entry.key: entry.value for entry in tensor.external_data}
    content = beside(posixpath.normpath(entries.get("location", "").replace("\\", "/")))
    start = int(entries.get("offset", 0))
    stop = start + int(entries.get("length", len(content) - start))
    if not 0 <= start <= stop <= len(content):
        raise InputError(f"{name}: {quoted(entries['location'])} is cut short. Copy it again.")
    tensor.raw_data = content[start:stop]
    tensor.data_location = tensor.DEFAULT
    del tensor.external_data[:]


_TYPES = {"float": "float32", "double": "float64", "string": "object"} | {
    name: name
    for name in ("float16", "bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32")
}


class Slot(NamedTuple):
    """One input of the graph."""

    name: str
    dtype: np.dtype[Any]
    columns: range
    """Which of the model's columns it holds."""
    flat: bool
    rows: int | None
    """The batch size, if the graph fixes it."""

    @property
    def is_text(self) -> bool:
        return self.dtype.kind == "O"

    def tensor(self, frame: pd.DataFrame, known: Mapping[int, Sequence[object]]) -> Any:
        """Return the values as a tensor. Raise for one that a cast would silently change."""
        columns = {at: frame.iloc[:, at] for at in self.columns}
        if self.is_text:
            values = np.column_stack([_texts(columns[at], known.get(at, ())) for at in columns])
        else:
            numbers = np.column_stack(list(map(as_numbers, columns.values())))
            with np.errstate(invalid="ignore", over="ignore"):
                values = numbers.astype(self.dtype)
            if self.dtype.kind != "f" and (values != numbers).any():
                raise ValueError(f"the input {quoted(self.name)} takes only {self.dtype} values")
        return values[:, 0] if self.flat else values

    def require_suitable(self, frame: pd.DataFrame) -> None:
        for at in self.columns:
            column = frame.iloc[:, at]
            if not self.is_text:
                require_numbers(column, "Supply them as they were encoded for training.")
            elif not all(isinstance(value, str) for value in column.dropna()):
                raise SettingError(
                    f"The model takes {quoted(column.name)} as text, but the data has it "
                    "otherwise. List it under read: {text: [COLUMN]} in the target.",
                    "data",
                )


def _texts(column: "pd.Series[Any]", known: Sequence[object]) -> Any:
    """A tensor of text has no blanks. Exporters write an encoder's blank category as a word."""
    blank = next((word for word in ("nan", "None") if word in known and "" not in known), "")
    return column.to_numpy(dtype=object, na_value=blank)


def slots_of(inputs: Sequence[Any], name: str, target: Target) -> Iterator[Slot]:
    start = 0
    for item in inputs:
        dtype = _TYPES.get(item.type.removeprefix("tensor(").removesuffix(")"))
        if dtype is None or len(item.shape) not in (1, 2):
            raise InputError(
                f"{name}: the input {quoted(item.name)} is a {item.type} of shape {item.shape}. "
                "Export the model with inputs of rows and columns."
            )
        width = item.shape[1] if len(item.shape) == 2 else 1
        if not isinstance(width, int):
            width = len(target.features) if len(inputs) == 1 else 0
        if not width:
            raise SettingError(
                f"The model does not tell how many columns its input {quoted(item.name)} has. "
                'Export it with that number, or list them as "features: [a, b]".',
                "model",
            )
        rows = item.shape[0] if isinstance(item.shape[0], int) and item.shape[0] > 0 else None
        columns = range(start, start + width)
        yield Slot(item.name, np.dtype(dtype), columns, len(item.shape) == 1, rows)
        start += width


_SCORES = ("tensor(float", "tensor(double", "seq(map(")
_TENSOR_NAMES = ("X", "input", "float_input", "inputs", "features")


class OnnxModel(Model):
    """Its outputs are a label, scores, or one of each."""

    def __init__(
        self, content: bytes, name: str, target: Target, beside: Callable[[str], bytes]
    ) -> None:
        runtime = library("onnxruntime", name)
        graph = Graph(content, name, cache(beside))
        self._session = _start(runtime, graph.proto.SerializeToString())
        self._slots = list(slots_of(self._session.get_inputs(), name, target))
        self._known = graph.categories({slot.name: slot.columns for slot in self._slots})
        outputs = self._session.get_outputs()
        scores = [item for item in outputs if item.type.startswith(_SCORES)]
        labels = [item for item in outputs if item not in scores]
        if len(labels) > 1 or len(scores) > 1 or not self._slots:
            raise InputError(
                f"{name}: the model has the outputs {listed(item.name for item in outputs)}. "
                "Export it with inputs, and with one label, one set of scores, or one of each."
            )
        self._label, self._scores = (found[0].name if found else None for found in (labels, scores))
        self._own = graph.classes(self._label or self._scores or "", bool(labels))
        self._squashed = getattr(graph.maker(self._scores or ""), "op_type", "") == "Sigmoid"
        classes = self._classes(scores[0] if scores else None, target)
        in_words = any(item.type == "tensor(string)" for item in labels)
        self._own = self._own or list(classes if in_words else range(len(classes)))
        inputs = self._inputs(target)
        self.signature = Signature(
            task="classification" if classes else "regression",
            classes=classes,
            inputs=inputs,
            width=self._slots[-1].columns.stop,
            categories={inputs[at] if inputs else at: known for at, known in self._known.items()},
            has_probabilities=bool(classes and scores) and self._gives_probabilities(),
        )

    def _inputs(self, target: Target) -> list[str] | None:
        names = [slot.name for slot in self._slots]
        if any(len(slot.columns) > 1 for slot in self._slots):
            return None
        if len(names) == 1 and (target.features or names[0] in _TENSOR_NAMES):
            return None
        return input_names(names, target)

    def _classes(self, scores: Any, target: Target) -> list[str]:
        if self._own:
            return class_names(list(map(str, self._own)), target)
        width = scores.shape[-1] if scores is not None and len(scores.shape) > 1 else 1
        if not isinstance(width, int):
            width = self._trial().shape[1]
        if width > 1:
            return stated_classes(width, target)
        if self._label:
            numbers = target.task == "regression" and not target.classes and scores is None
            return [] if numbers else stated_classes(max(2, len(target.classes)), target)
        if self._squashed and target.task != "regression":
            return stated_classes(2, target)
        if target.classes:
            raise SettingError(
                "The model gives one number, and does not tell where a decision changes. Export "
                "it with its final sigmoid or its label, or remove classes.",
                "classes",
            )
        return []

    def _trial(self) -> Floats:
        """The scores of a made-up row."""
        row = [
            self._known.get(at, ["" if slot.is_text else 1])[0]
            for slot in self._slots
            for at in slot.columns
        ]
        return self._run(pd.DataFrame([row]))[1]

    def _gives_probabilities(self) -> bool:
        """Exporters also call the margins of a support vector machine probabilities."""
        try:
            probabilities = per_class(self._trial())
        except Exception:
            return True  # Each row's are checked anyway.
        return probabilities.shape[1] == len(self._own) and bool(
            np.isnan(probabilities).any() or not improper(probabilities).any()
        )

    def _run(self, frame: pd.DataFrame) -> tuple[Any, Floats]:
        """Each row's label and scores, with no columns for whichever the graph lacks."""
        count, size = len(frame), self._slots[0].rows or len(frame)
        tensors = {slot.name: slot.tensor(frame, self._known) for slot in self._slots}
        wanted = [name for name in (self._label, self._scores) if name]
        parts = []
        for start in range(0, count, size):
            rows = np.minimum(np.arange(start, start + size), count - 1)
            results = self._session.run(wanted, {name: t[rows] for name, t in tensors.items()})
            parts.append([self._table(result, size) for result in results])
        tables = [np.concatenate(pieces)[:count] for pieces in zip(*parts, strict=True)]
        absent = np.zeros((count, 0))
        return (
            tables[0] if self._label else absent,
            tables[-1].astype(float) if self._scores else absent,
        )

    def _table(self, result: Any, rows: int) -> Any:
        if isinstance(result, list):
            result = np.array([[row[key] for key in self._own] for row in result])
        if result.shape[:1] != (rows,) and result.size != rows:
            raise TypeError(f"{rows} rows gave an output of shape {result.shape}")
        return result.reshape(rows, -1)

    def predict(self, frame: pd.DataFrame) -> Floats:
        labels, scores = self._run(frame)
        if labels.shape[1] > 1:
            raise ValueError("the model predicts several outputs")
        if not self.signature.classes:
            return np.asarray((labels if self._label else scores)[:, 0], dtype=float)
        if not self._label:
            return likeliest(per_class(scores))
        known = pd.Index([*map(str, self._own)] if labels.dtype == object else self._own)
        found = known.get_indexer(pd.Index(labels[:, 0] * 1))
        return np.where((found < 0) | np.isnan(scores).any(axis=1), np.nan, found)

    def probabilities(self, frame: pd.DataFrame) -> Floats:
        probabilities = per_class(self._run(frame)[1])
        return np.where(
            (improper(probabilities) | np.isnan(probabilities).any(axis=1))[:, None],
            np.nan,
            probabilities,
        )

    def inspect(self, frame: pd.DataFrame) -> list[Notice]:
        for slot in self._slots:
            slot.require_suitable(frame)
        return []


def _start(runtime: Any, graph: bytes) -> Any:
    runtime.disable_telemetry_events()
    options = runtime.SessionOptions()
    options.intra_op_num_threads = 1  # Threads add up trees in an order that varies with the batch.
    options.log_severity_level = 4
    options.add_session_config_entry("session.load_model_format", "ONNX")
    return runtime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
