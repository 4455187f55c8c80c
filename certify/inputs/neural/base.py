"""What all torch models share: the device, batches of one shape, and scores as answers."""

from abc import abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from certify.errors import SettingError
from certify.formats.media import Preprocess
from certify.inputs.models import Model, Signature, attempt
from certify.stats.arrays import Floats

_INSPECTED = 16


class Network:
    """A module on its device, and what its outputs mean."""

    def __init__(
        self,
        module: torch.nn.Module,
        classes: Sequence[str],
        device: str,
        *,
        gives_probabilities: bool = False,
        fixed_rows: int | None = None,
    ) -> None:
        """`fixed_rows` is the one batch size that an exported program takes, if it has one."""
        self.module, self.classes, self.device = module, list(classes), device
        self.gives_probabilities, self._fixed_rows = gives_probabilities, fixed_rows
        self.dtype = next(
            (item.dtype for item in module.parameters() if item.is_floating_point()), torch.float32
        )

    def raw(self, inputs: Tensor) -> Tensor:
        if size := self._fixed_rows:
            filled = inputs[
                torch.arange(-len(inputs) // size * -size, device=self.device) % len(inputs)
            ]
            return torch.cat([self._call(part) for part in torch.split(filled, size)])[
                : len(inputs)
            ]
        return self._call(inputs)

    def _call(self, inputs: Tensor) -> Tensor:
        result = self.module(inputs.to(self.dtype))
        outputs: Tensor = getattr(result, "logits", result)
        if not isinstance(outputs, Tensor) or not outputs.is_floating_point():
            raise SettingError("The module must return one tensor of scores.", "model")
        return outputs.reshape(len(inputs), -1)

    def scores(self, outputs: Tensor) -> Tensor:
        """The logit of each class, or the number."""
        width, wanted = outputs.shape[1], len(self.classes) or 1
        if width != wanted and (width, wanted) != (1, 2):
            raise SettingError(
                f"The module gives {width} values for each row, not {wanted}. List one outcome "
                "for each under classes.",
                "classes" if self.classes else "model",
            )
        if not self.gives_probabilities:
            return outputs if width == wanted else torch.cat([0 * outputs, outputs], dim=1)
        chances = outputs if width == wanted else torch.cat([1 - outputs, outputs], dim=1)
        return chances.clamp_min(1e-30).log()

    def readable(self, outputs: Tensor) -> Floats:
        """The probability of each class, or the number."""
        scores = self.scores(outputs).double()
        return to_numpy(scores.softmax(dim=1) if self.classes else scores)

    def tensor(self, values: Any) -> Tensor:
        return torch.as_tensor(np.ascontiguousarray(values), device=self.device)


def to_numpy(values: Tensor) -> Floats:
    return np.asarray(values.detach().cpu().numpy(), dtype=float)


def alike(items: Sequence[np.ndarray], most_values: int) -> Iterator[tuple[list[int], np.ndarray]]:
    """Stacks of items with one shape, and their places. Nothing is padded."""
    places = defaultdict(list)
    for at, item in enumerate(items):
        places[item.shape].append(at)
    for members in places.values():
        size = max(1, most_values // max(1, items[members[0]].size))
        for start in range(0, len(members), size):
            chosen = members[start : start + size]
            yield chosen, np.stack([items[at] for at in chosen])


def in_order(
    items: Sequence[np.ndarray], most_values: int, function: Callable[[np.ndarray], Floats]
) -> Floats:
    parts = [(places, function(stack)) for places, stack in alike(items, most_values)]
    order = np.argsort(np.concatenate([places for places, _ in parts]))
    return np.concatenate([result for _, result in parts])[order]


def standardized(values: np.ndarray, settings: Preprocess) -> np.ndarray:
    """Over the last axis."""
    for key in ("mean", "std"):
        if (count := len(getattr(settings, key))) not in (0, 1, values.shape[-1]):
            raise SettingError(
                f"{key} has {count} values, but must have 1 or {values.shape[-1]}.",
                "preprocess",
                key,
            )
    mean, std = (np.array(v, values.dtype) for v in (settings.mean or [0], settings.std or [1]))
    return np.asarray((values - mean) / std)


class NeuralModel(Model):
    def __init__(self, network: Network, *, gives_logits: bool) -> None:
        """`gives_logits` is whether that is known, rather than assumed."""
        self.network, self._gives_logits = network, gives_logits
        self.signature = Signature(
            task="classification" if network.classes else "regression",
            classes=network.classes,
            has_probabilities=bool(network.classes),
            device=network.device,
        )

    @abstractmethod
    def _raw(self, frame: pd.DataFrame) -> Floats:
        """The module's outputs."""

    def _outputs(self, frame: pd.DataFrame) -> Floats:
        with torch.no_grad():
            return self.network.readable(torch.from_numpy(self._raw(frame)))

    def probabilities(self, frame: pd.DataFrame) -> Floats:
        return self._outputs(frame)

    def predict(self, frame: pd.DataFrame) -> Floats:
        outputs = self._outputs(frame)
        answers = outputs.argmax(axis=1) if self.network.classes else outputs[:, 0]
        return np.where(np.isfinite(outputs).all(axis=1), answers, np.nan)

    def inspect(self, frame: pd.DataFrame) -> list[str]:
        head = frame[:_INSPECTED]
        if isinstance(failure := attempt(self.predict, head), SettingError):
            raise failure
        if isinstance(failure, Exception):
            return []
        with torch.no_grad():
            first, again = (np.nan_to_num(self._raw(head)) for _ in range(2))
        if not np.allclose(first, again, rtol=1e-3, atol=1e-3):
            raise SettingError(
                "The module answers the same rows differently each time. Call eval() before you "
                "save or export it.",
                "model",
            )
        if self.network.classes and not self._gives_logits and len(np.unique(first)) > 1:
            _require_kind(first, self.network.gives_probabilities)
        return []


def _require_kind(outputs: Floats, declared: bool) -> None:
    """Taking probabilities for logits would keep the decisions, and falsify all else."""
    within = bool(((outputs >= 0) & (outputs <= 1)).all())
    looks = within and (outputs.shape[1] == 1 or np.allclose(outputs.sum(axis=1), 1, atol=1e-2))
    if looks and not declared:
        raise SettingError(
            'The module seems to give probabilities. Add "returns: probabilities", or "returns: '
            'logits" if it does not.',
            "model",
        )
    if declared and not looks:
        raise SettingError("The module's outputs are no probabilities. Remove returns.", "returns")
