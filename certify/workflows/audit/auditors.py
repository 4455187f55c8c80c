"""Turns a trained strategy into part of an auditor's file, and back."""

import base64
from pathlib import Path

import numpy as np

from certify.errors import InputError
from certify.evidence.auditor import strategies
from certify.evidence.auditor.picker import Picker
from certify.evidence.auditor.tables import TableEmbedding
from certify.formats.audit import Array, Auditor, Learner
from certify.formats.documents import Document
from certify.text import listed, quoted
from certify.workflows.audit.pool import Pool


def stored(picker: Picker) -> Learner:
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


def restored(auditor: Auditor, learner: Learner | None) -> tuple[Picker, TableEmbedding]:
    try:
        if learner is None:
            raise ValueError("a part is missing")
        arrays = {
            name: np.frombuffer(base64.b64decode(item.base64), item.dtype)
            .reshape(item.shape)
            .copy()
            for name, item in learner.arrays.items()
        }
        return strategies.load(learner.header, arrays), TableEmbedding.from_json(auditor.embedding)
    except (ValueError, TypeError) as error:
        raise InputError(f"The auditor is damaged ({error}). Train it again.") from error


def read_auditor(path: Path, pool: Pool, warnings: list[str]) -> Auditor:
    auditor, facts = Document.from_json(path).parse(Auditor), pool.opened.model_facts
    if (auditor.model and auditor.model.identity) != (
        facts and facts.identity
    ) or auditor.task != pool.layout.outcomes.task:
        was = (
            f"{quoted(auditor.model.name)} with digest {auditor.model.identity}"
            if auditor.model
            else f"recorded {auditor.task} outputs"
        )
        raise InputError(
            f"{path}: this auditor was trained for another model, {was}. Train one for this target."
        )
    if absent := pool.also_show(restored(auditor, auditor.screen)[1]):
        warnings.append(
            f"The pool lacks {listed(absent)}, which the auditor learned from. It is taken as "
            "blank."
        )
    if auditor.data.sha256 == pool.opened.data_facts.sha256:
        warnings.append(
            "The auditor was trained on this same table, so it may pick errors that it was told of."
        )
    return auditor
