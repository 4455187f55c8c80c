"""ONNX graphs, run by ONNX Runtime on the CPU."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from certify.errors import InputError, SettingError
from certify.formats.target import Target
from certify.inputs.libraries import library
from certify.inputs.model_formats.chances import improper, likeliest, per_class
from certify.inputs.model_formats.onnx_graphs import Graph
from certify.inputs.model_formats.onnx_inputs import slots_of
from certify.inputs.model_names import class_names, input_names, stated_classes
from certify.inputs.models import Model, Signature
from certify.notices import Notice
from certify.stats.arrays import Floats
from certify.text import listed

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
            chances = per_class(self._trial())
        except Exception:
            return True  # Each row's are checked anyway.
        return chances.shape[1] == len(self._own) and bool(
            np.isnan(chances).any() or not improper(chances).any()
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
        chances = per_class(self._run(frame)[1])
        return np.where(
            (improper(chances) | np.isnan(chances).any(axis=1))[:, None], np.nan, chances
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
