"""Binds other work on the same model to a run, and sums it up for the dossier."""

import os
from collections.abc import Sequence
from pathlib import Path

from certify.dossier.comparison_sentences import summary
from certify.errors import InputError
from certify.files import StrPath, digest_file, digest_path, read_bytes, write_file
from certify.formats.comparison import COMPARISON, Arm, Comparison
from certify.formats.documents import Document
from certify.formats.report import Attachment, Setup
from certify.text import listed


def copy_attachments(
    folders: Sequence[StrPath] | StrPath, run: Path, model: Path | None
) -> list[str]:
    """Check each before any row is scored. Returns the copies' names in the run."""
    names: list[str] = []
    for folder in dict.fromkeys(
        map(Path, [folders] if isinstance(folders, str | os.PathLike) else folders)
    ):
        path = folder / COMPARISON
        if not path.is_file():
            raise InputError(
                f"{folder}: this holds no {COMPARISON}. Attach a folder that certify compare wrote."
            )
        _own_arm(
            path, Document.from_json(path).parse(Comparison), digest_path(model) if model else None
        )
        names.append(f"attachments/{len(names) + 1}-comparison.json")
        write_file(run / names[-1], read_bytes(path))
    return names


def describe_attachments(run: Path, names: Sequence[str], setup: Setup) -> list[Attachment]:
    return [_comparison(run, name, setup) for name in names]


def _own_arm(path: Path, comparison: Comparison, digest: str | None) -> Arm:
    own = [arm for arm in comparison.arms if digest and arm.sha256 == digest]
    if not own:
        raise InputError(
            f"{path}: this compares {listed(arm.name for arm in comparison.arms)}, and by their "
            "digests none is the model file that is assessed. Attach a comparison that includes it."
        )
    return max(own, key=lambda arm: arm.model == comparison.winner)


def _comparison(run: Path, name: str, setup: Setup) -> Attachment:
    comparison = Document.from_json(run / name).parse(Comparison)
    arm = _own_arm(run / name, comparison, setup.model.sha256 if setup.model else None)
    sentences, warnings, data = summary(comparison), [], setup.data.sha256
    won = arm.model == comparison.winner
    sentences.insert(
        1,
        f"The model assessed here is {'that winner' if won else arm.name + ', which did not win'}.",
    )
    if data and data == comparison.holdout.sha256:
        sentences.append(
            "It is assessed on the rows that the comparison set aside, which had no part in the "
            "choice."
        )
    elif data and data == comparison.data.sha256:
        warnings.append(
            f"This model was compared with {len(comparison.arms) - 1} more on these same rows. If "
            "it was "
            "chosen for doing well on them, the stated confidence does not hold. Assess it on "
            "the rows "
            "that the comparison set aside."
        )
    else:
        warnings.append(
            "It was not checked whether the attached comparison used any of these rows."
        )
    return Attachment(
        kind="comparison",
        file=name,
        sha256=digest_file(run / name),
        summary=sentences,
        warnings=warnings,
    )
