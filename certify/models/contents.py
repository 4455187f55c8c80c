"""Every table of values that a model holds: in the loaded object, and in its files."""

import ast
import contextlib
import csv
import io
import json
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from certify.errors import InputError
from certify.files import digest_bytes
from certify.formats.setup import ModelFacts
from certify.models.libraries import is_torch_module
from certify.models.recognition import identify
from certify.models.stored import model_file

_KEEPS_ROWS = ("_fit_X", "support_vectors_", "X_train_", "X_fit_", "X_")
"""Where scikit-learn's estimators keep the rows that they were fitted on."""
_WEIGHTS_ALONE = ("TreePredictor", "Booster")
_WEIGHT_FILES = (".safetensors", ".model", "pytorch_model.bin")
_MAX_COLUMNS = 1000
_SCALARS = (str, int, float, np.generic, type(None))
_NUMBER = re.compile(r"-?\d+\.?\d*(?:[eE][-+]?\d+)?")


class Held(NamedTuple):
    place: str
    """A file's name, or a class's and its attribute's. It holds no values."""
    columns: list[np.ndarray]
    """Of one length. There are none if the place cannot be read, or if `rows` is given."""
    rows: int | None = None
    """The training rows that this kind of model keeps there by design."""

    @property
    def is_unread(self) -> bool:
        return not self.columns and self.rows is None


def tables_in(root: object, place: str) -> Iterator[Held]:
    """Follow attributes, containers and what functions refer to."""
    seen: dict[int, object] = {}
    waiting: list[tuple[str, Any]] = [(place, root)]
    while waiting:
        place, item = waiting.pop()
        if isinstance(item, (*_SCALARS, bytes, type, ModuleType)) or id(item) in seen:
            continue
        seen[id(item)] = item
        if type(item).__name__ in _WEIGHTS_ALONE:
            continue
        yield from _kept_by_design(item)
        if (columns := _columns(item)) and len(columns) <= _MAX_COLUMNS:
            yield Held(place, columns)
        if columns and 1 < len(columns[0]) < min(len(columns), _MAX_COLUMNS) // 2:
            yield Held(place, list(np.array(columns).T))  # It may lie on its side.
        parts = list(_parts(item, place))
        yield from _side_by_side(place, (part for _, part in parts))
        waiting += parts


def _kept_by_design(item: Any) -> Iterator[Held]:
    libraries = {kind.__module__.partition(".")[0] for kind in type(item).__mro__}
    if "sklearn" in libraries and hasattr(item, "__dict__"):
        names = ("components_",) if hasattr(item, "component_indices_") else _KEEPS_ROWS
        for name in names:
            if shape := getattr(vars(item).get(name), "shape", ()):
                yield Held(f"{type(item).__name__}.{name}", [], shape[0])


def _parts(item: Any, place: str) -> Iterator[tuple[str, Any]]:
    if isinstance(item, pd.DataFrame | pd.Series | pd.Index):
        return
    if isinstance(item, Mapping):
        yield from ((place, part) for part in (list(item), list(item.values())))
        return
    if isinstance(item, np.ndarray):
        yield from ((place, part) for part in (item.flat if item.dtype == object else ()))
    elif isinstance(item, list | tuple | set | frozenset):
        yield from ((place, part) for part in item if not isinstance(part, _SCALARS))
    elif isinstance(item, FunctionType):
        yield from _referred_to(item, place)
    elif isinstance(item, MethodType):
        yield from ((place, item.__self__), (place, item.__func__))
    elif is_torch_module(item) and hasattr(item, "_c"):  # TorchScript keeps them in C++.
        yield from ((place, part) for part in (*item.parameters(), *item.buffers()))
        with contextlib.suppress(AttributeError):  # It has no forward method.
            yield place, item.code_with_constants[1].const_mapping
        yield from ((place, part) for part in item.children())
    elif isinstance(item, partial):
        yield from ((place, part) for part in (item.func, item.args, item.keywords))
    else:
        with contextlib.suppress(TypeError):
            kind = type(item).__name__
            yield from [(f"{kind}.{name}", part) for name, part in vars(item).items()]


def _referred_to(function: FunctionType, place: str) -> Iterator[tuple[str, Any]]:
    def names(code: CodeType) -> Iterator[str]:
        yield from code.co_names
        for inner in code.co_consts:
            yield from names(inner) if isinstance(inner, CodeType) else ()

    for name in dict.fromkeys(names(function.__code__)):
        part = function.__globals__.get(name)
        if not isinstance(part, FunctionType) or part.__globals__ is function.__globals__:
            yield name, part
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):  # The cell is empty.
            yield name, cell.cell_contents
    yield from ((place, function.__defaults__), (place, function.__kwdefaults__))


def _columns(item: Any) -> list[np.ndarray]:
    """Return its columns, if it is an array, a data frame, or a list of rows or of values."""
    if hasattr(type(item), "detach") and hasattr(type(item), "cpu"):  # A torch tensor.
        with contextlib.suppress(RuntimeError, TypeError):
            return _columns(item.detach().cpu().to_dense().float().numpy())
    if hasattr(type(item), "tocsr") and item.shape[-1] <= _MAX_COLUMNS:
        return _columns(item.tocsr()[: 10**7 // max(1, item.shape[-1])].toarray())
    if isinstance(item, pd.Series | pd.Index | pd.DataFrame) and len(item):
        frame = item.to_frame(index=False) if isinstance(item, pd.Index) else pd.DataFrame(item)
        indices = isinstance(frame.index, pd.MultiIndex) and _columns(frame.index)
        return [*(indices or ()), *(column.to_numpy() for _, column in frame.items())]
    if isinstance(item, np.ndarray) and item.ndim and item.size:
        if item.dtype.names:
            return [item[name] for name in item.dtype.names if item[name].ndim == 1]
        return list(np.asarray(item).reshape(len(item), -1).T)
    if isinstance(item, list | tuple | set | frozenset) and item:
        return _listed_columns(list(item))
    return []


def _listed_columns(items: list[Any]) -> list[np.ndarray]:
    if all(isinstance(item, _SCALARS) for item in items):
        return [np.array(items, dtype=object)]
    rows = [_flattened(item) for item in items]
    width = len(rows[0])
    if not width or width > _MAX_COLUMNS or any(len(row) != width for row in rows):
        return []
    return list(np.array(rows, dtype=object).T)


def _flattened(row: Any, depth: int = 2) -> list[Any]:
    """Return the values of a row such as `((1.5, 2), "yes")`, or nothing if it is no row."""
    if isinstance(row, _SCALARS):
        return [row]
    values = list(row.values()) if isinstance(row, dict) else row
    is_row = isinstance(values, list | tuple) or (isinstance(row, np.ndarray) and row.ndim == 1)
    if not depth or not is_row or len(values) > _MAX_COLUMNS:
        return []
    return [value for part in values for value in _flattened(part, depth - 1)]


def _side_by_side(place: str, parts: Iterable[Any]) -> Iterator[Held]:
    """Neighboring lists of one length may be a table's columns."""
    by_length: dict[int, list[np.ndarray]] = defaultdict(list)
    for part in parts:
        is_list = isinstance(part, list | tuple | pd.Series) or (
            isinstance(part, np.ndarray) and part.ndim == 1
        )
        if is_list and len(part) >= 10 and len(columns := _columns(part)) == 1:
            by_length[len(part)] += columns
    yield from (Held(place, own) for own in by_length.values() if 1 < len(own) <= _MAX_COLUMNS)


def tables_in_files(source: Path, facts: ModelFacts, *, trust_code: bool) -> Iterator[Held]:
    """Yield what the model's files hold besides the loaded object."""
    folder = source if source.is_dir() else source.parent
    paths = {name: folder / name for name in facts.files} or {source.name: source}
    loaded = _loaded_files(source, facts)
    for name, path in paths.items():
        if name in loaded:
            continue
        try:
            content = path.read_bytes()
            is_same = digest_bytes(content) == facts.files.get(name, facts.sha256)
            found = list(_in_file(name, path, content, trust_code)) if is_same else None
        except Exception:
            found = None
        yield from [Held(name, [])] if found is None else found


def _loaded_files(source: Path, facts: ModelFacts) -> list[str]:
    """Return the files whose whole content is found in the loaded object, or through another."""
    if facts.kind == "function":
        return []
    if facts.kind == "hugging face":
        return [name for name in facts.files if name.endswith(_WEIGHT_FILES)]
    own = model_file(source, facts.files)[0] if source.is_dir() else source.name
    if facts.kind != "onnx":
        return [own]
    import onnx

    graph = onnx.load(source / own if facts.files else source, "protobuf", False).graph
    entries = (entry for tensor in graph.initializer for entry in tensor.external_data)
    return [posixpath.join(posixpath.dirname(own), e.value) for e in entries if e.key == "location"]


def _in_file(name: str, path: Path, content: bytes, trust_code: bool) -> Iterator[Held]:
    """Raise if the file's form is unknown."""
    kind = None
    with contextlib.suppress(InputError):
        kind = identify(path, content)[0]
    if kind == "onnx":
        yield from _in_onnx(name, path)
    elif kind == "function":
        yield from tables_in(list(_literals(ast.parse(content))), name)
    elif kind in ("xgboost", "lightgbm", "catboost"):
        return
    elif content.startswith(b"PAR1"):
        yield from tables_in(pd.read_parquet(io.BytesIO(content)), name)
    elif path.suffix in (".npy", ".npz"):
        arrays = np.load(io.BytesIO(content), allow_pickle=False)
        yield from tables_in(arrays if path.suffix == ".npy" else dict(arrays), name)
    elif kind and trust_code:
        yield from (held._replace(place=name) for held in tables_in(_loaded(kind, content), name))
    else:
        yield from _in_text(name, content.decode("utf-8-sig"))


def _loaded(kind: str, content: bytes) -> object:
    if kind == "skops":
        import skops.io

        return skops.io.loads(content, trusted=skops.io.get_untrusted_types(data=content))
    if kind == "pickle":
        import joblib

        return joblib.load(io.BytesIO(content))
    import torch

    return torch.load(io.BytesIO(content), map_location="cpu", weights_only=False)


def _literals(node: ast.AST) -> Iterator[object]:
    if isinstance(node, ast.List | ast.Tuple | ast.Set | ast.Dict):
        with contextlib.suppress(ValueError, TypeError):
            yield ast.literal_eval(node)
            return
    if isinstance(node, ast.Constant) and isinstance(node.value, str) and "\n" in node.value:
        yield from (pd.DataFrame(dict(enumerate(t.columns))) for t in _in_text("", node.value))
    for child in ast.iter_child_nodes(node):
        yield from _literals(child)


def _in_text(name: str, text: str) -> Iterator[Held]:
    """Read it as JSON, or else its lines: whole, split at each delimiter, and as numbers."""
    if "\0" in text:
        raise ValueError("this is no text")
    lines = text.splitlines()
    for documents in ([text], filter(None, lines)):
        with contextlib.suppress(ValueError):
            yield from tables_in([json.loads(document) for document in documents], name)
            return
    readings = [[[line] for line in lines], map(_NUMBER.findall, lines)]
    readings += [csv.reader(io.StringIO(text), delimiter=mark) for mark in ",;\t|" if mark in text]
    for reading in readings:
        by_width = defaultdict(list)
        with contextlib.suppress(csv.Error):
            for row in filter(None, reading):
                by_width[len(row)].append(row)
        yield from (Held(name, list(np.array(rows, dtype=object).T)) for rows in by_width.values())


def _in_onnx(name: str, path: Path) -> Iterator[Held]:
    import onnx

    graphs = [onnx.load(path, format="protobuf").graph]
    while graphs:
        graph = graphs.pop()
        arrays = {item.name: onnx.numpy_helper.to_array(item) for item in graph.initializer}
        for node in graph.node:
            own = {item.name: item for item in node.attribute}
            graphs += [item.g for item in own.values() if item.HasField("g")]
            if node.op_type == "Constant" and "value" in own:
                arrays[node.output[0]] = onnx.numpy_helper.to_array(own["value"].t)
            if "support_vectors" in own:
                counts = own.get("vectors_per_class") or own["n_supports"]
                yield Held(f"{name}, {node.op_type}", [], sum(counts.ints) or counts.i)
            # Distances to each row of a table: nearest neighbors, or a Gaussian process.
            is_scan = "num_scan_inputs" in own
            for table in map(
                arrays.get, node.input[-1:] if is_scan or node.op_type == "CDist" else ()
            ):
                if table is not None and table.ndim == 2:
                    yield Held(f"{name}, {node.op_type}", [], len(table))
        yield from tables_in(arrays, name)
