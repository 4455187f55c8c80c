"""What can be read from an ONNX graph: its weights in other files, its classes and categories."""

import posixpath
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from certify.errors import InputError
from certify.inputs.libraries import library
from certify.text import quoted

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
        """The node that computes a value, past those that only change its type or shape."""
        node = self._makers.get(value)
        for _ in self._makers:
            if node is None or node.op_type not in _UNCHANGED:
                break
            node = self._makers.get(node.input[0])
        return node

    def classes(self, output: str, is_label: bool) -> list[Any]:
        """The classes that this output chooses among, in the order of their scores."""
        node = self.maker(output)
        if is_label and node is not None and node.op_type in ("ArrayFeatureExtractor", "Gather"):
            return self._constant(node.input[0])
        return self._attribute(node, _CLASSES) if node is not None else []

    def categories(self, inputs: Mapping[str, Sequence[int]]) -> dict[int, list[Any]]:
        """For each column that reaches an encoder unchanged, the values that the encoder knows."""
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
