"""Turns a trained strategy into part of an auditor's file, and back."""

import base64
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from certify.auditor.explainers import Embedding
from certify.auditor.learning import strategies
from certify.auditor.learning.cases import MediaEmbedding
from certify.auditor.learning.picker import Picker
from certify.auditor.learning.tables import TableEmbedding
from certify.auditor.pool import Pool
from certify.errors import InputError
from certify.formats.auditor import Array, Auditor, Learner
from certify.formats.documents import Document
from certify.formats.setup import is_same_model
from certify.formats.target import Target
from certify.formats.target_settings import MODALITY_WORDS
from certify.notices import Notice
from certify.text import quoted

ONE_MODEL = "An auditor works only with the model file for which it was trained."


def stored(picker: Picker) -> Learner:
    """Return a trained strategy in the form that an auditor's file holds."""
    header, arrays = picker.save()
    little = {
        name: values.astype(values.dtype.newbyteorder("<")) for name, values in arrays.items()
    }
    return Learner(
        header=dict(header),
        arrays={
            name: Array(
                dtype=values.dtype.str,
                shape=list(values.shape),
                base64=base64.b64encode(values.tobytes()).decode(),
            )
            for name, values in little.items()
        },
    )


@contextmanager
def _intact() -> Iterator[None]:
    try:
        yield
    except (ValueError, TypeError) as error:
        raise InputError(f"The auditor is damaged ({error}). Train it again.") from error


def _loaded(learner: Learner | None) -> Picker:
    if learner is None:
        raise ValueError("a part is missing")
    arrays = {
        name: np.frombuffer(base64.b64decode(item.base64), item.dtype).reshape(item.shape).copy()
        for name, item in learner.arrays.items()
    }
    return strategies.load(learner.header, arrays)


def screen_of(auditor: Auditor) -> tuple[Picker, TableEmbedding]:
    """Load the auditor's ranker that needs no explanations, and its embedding."""
    with _intact():
        return _loaded(auditor.screen), TableEmbedding.from_json(auditor.embedding)


def picker_of(auditor: Auditor) -> tuple[Picker, Embedding]:
    """Load the auditor's trained strategy, and its embedding."""
    with _intact():
        if auditor.media_embedding is not None:
            return _loaded(auditor.picker), MediaEmbedding.from_json(auditor.media_embedding)
        return _loaded(auditor.picker), TableEmbedding.from_json(auditor.embedding)


def _require_same_input(path: Path, auditor: Auditor, target: Target) -> None:
    if auditor.medium != target.medium:
        raise InputError(
            f"{path}: this auditor is for a model whose input is "
            f"{MODALITY_WORDS[auditor.medium]}, but the "
            f"target's is {MODALITY_WORDS[target.medium]}. Train one for this target."
        )
    if auditor.media_embedding and auditor.layer != (target.reasoning and target.reasoning.layer):
        fix = (
            f'Write "reasoning: {{layer: {auditor.layer}}}" in'
            if auditor.layer
            else "Remove layer from"
        )
        raise InputError(f"{path}: this auditor learned from another layer. {fix} the target.")


def read_auditor(path: Path, pool: Pool, warnings: list[Notice]) -> Auditor:
    """Read an auditor, and raise unless it was trained for the pool's model."""
    auditor, facts = Document.from_json(path).parse(Auditor), pool.opened.model_facts
    _require_same_input(path, auditor, pool.dataset.target)
    if not is_same_model(auditor.model, facts) or auditor.task != pool.dataset.outcomes.task:
        was = (
            f"{quoted(auditor.model.name)} with digest {auditor.model.identity}"
            if auditor.model
            else f"recorded {auditor.task} outputs"
        )
        was = str(auditor.model.served) if auditor.model and auditor.model.served else was
        raise InputError(
            f"{path}: this auditor was trained for another model, {was}. Train one for this target."
        )
    if absent := pool.also_show(screen_of(auditor)[1]):
        warnings.append(Notice("pool-lacks-columns", columns=absent))
    if auditor.data.sha256 and auditor.data.sha256 == pool.opened.data_facts.sha256:
        warnings.append(Notice("auditor-knows-pool"))
    return auditor
