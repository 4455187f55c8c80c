"""Binds a target's texts or images, and what people marked in them, to a table."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from certify.bounds.arrays import Mask
from certify.dataset.annotations import Region, read_boxes
from certify.dataset.features import Feature, Features
from certify.errors import SettingError
from certify.formats.target import Target
from certify.models.base import Signature
from certify.notices import Notice
from certify.tables.base import Table
from certify.tables.columns import Column
from certify.tables.images import ImageFiles
from certify.tables.spelling import loose_key
from certify.tables.words import highlighted, words_of
from certify.text import listed

_FEWEST_WORDS = 5
"""A shorter text, such as "thank you", can well occur twice by chance."""


class MediaSources(NamedTuple):
    folder: Path | None = None
    boxes: Table | None = None


class _Text(Feature):
    """It reaches the model just as it is written."""

    def values(self, cells: pa.Table) -> "pd.Series[Any]":
        indices, texts = self.column.encode(cells)
        return pd.Series(
            np.array([text or "" for text in texts], dtype=object)[indices], dtype=object
        )


class _Image(Feature):
    """The model gets the file's absolute path."""

    files: ImageFiles

    def values(self, cells: pa.Table) -> "pd.Series[Any]":
        return pd.Series([f and f.path for f in self.files.of(self.column, cells)], dtype=object)


@dataclass(frozen=True)
class Media:
    features: Features
    marks: list[Column]
    """The columns of highlights, or the one of masks."""
    images: ImageFiles | None
    boxes: Mapping[str, Region] | None

    @property
    def sources(self) -> MediaSources:
        """For another table of the same target, to which the boxes do not apply."""
        return MediaSources(self.images.folder if self.images else None)

    @property
    def is_marked(self) -> bool:
        return bool(self.marks) or self.boxes is not None

    def marked_shares(self) -> list[float]:
        """For each image that somebody looked at, about how much of it they marked."""
        if self.images is None:
            return []
        if self.boxes is None:
            return [Region(mask=file.path).share(file.size) for file in self.images.masks]
        files = self.images.files
        return [r.share(files[name].size) if r.boxes else 0.0 for name, r in self.boxes.items()]

    def highlights(self, cells: pa.Table) -> list[Mask | None]:
        """For each row, a flag for each of its words; None where none is highlighted."""
        texts = self.features.frame(cells).to_numpy().tolist()
        marked = zip(*(_Text(c, True, (), True).values(cells) for c in self.marks), strict=True)
        flags = [
            highlighted(words_of(own), list(row)) for own, row in zip(texts, marked, strict=True)
        ]
        return [own if own.any() else None for own in flags]

    def regions(self, cells: pa.Table) -> list[Region | None]:
        """None for an image that nobody has marked, and an empty region for one with no finding."""
        assert self.images is not None
        if self.boxes is None:
            return [
                file and Region(mask=file.path) for file in self.images.of(self.marks[0], cells)
            ]
        (feature,) = self.features.inputs.values()
        return [self.boxes.get(str(name)) for name in self.images.names(feature.column, cells)]

    def contents(self, cells: pa.Table) -> list[str | None]:
        """Equal for copies of an input, and None where a repeat would be no surprise."""
        if self.images is not None:
            (feature,) = self.features.inputs.values()
            return [file and file.sha256 for file in self.images.of(feature.column, cells)]
        rows = self.features.frame(cells).to_numpy().tolist()
        return [
            "\n".join(map(loose_key, texts)) if len(words_of(texts)) >= _FEWEST_WORDS else None
            for texts in rows
        ]

    def decoded_contents(self, cells: pa.Table) -> list[str | None]:
        """Like `contents`, and also equal for an image that was saved again without loss."""
        if self.images is None:
            return self.contents(cells)
        (feature,) = self.features.inputs.values()
        return [file and file.picture() for file in self.images.of(feature.column, cells)]


def _require_columns(target: Target, signature: Signature, table: Table) -> None:
    key = "text" if target.text else "image"
    for name in target.media_columns:
        table.require(name, key)
    if signature.inputs is not None and set(signature.inputs) != set(target.media_columns):
        raise SettingError(
            f"The model takes {listed(signature.inputs)}, and not only its {key}. Remove {key}, to "
            "assess it as a model of a table.",
            key,
        )


def bind_media(
    target: Target,
    signature: Signature,
    table: Table,
    columns: Mapping[str, Column],
    sources: MediaSources,
    notes: list[Notice],
) -> Media:
    _require_columns(target, signature, table)
    rule, names = target.reasoning, list(signature.inputs or target.media_columns)
    marks = [columns[name] for name in (rule.mark_columns if rule else ()) if name in columns]
    kind = _Text if target.text else _Image
    inputs: dict[str, Feature] = {
        name: kind(columns[name], table.typed, (), True) for name in names
    }
    if len(marks) < len(rule.mark_columns if rule else ()):
        marks = []  # A batch from production has none.
    elif target.text and marks:
        marks = [marks[target.text.index(name)] for name in names]
    images = boxes = None
    if isinstance(feature := inputs[names[0]], _Image):
        images = feature.files = ImageFiles(
            sources.folder or Path(), table, [feature.column, *marks]
        )
        notes.extend(images.notes(target.preprocess.white))
        if signature.device is None:
            notes.append(Notice("image-paths"))
        if rule and sources.boxes is not None:
            boxes = read_boxes(sources.boxes, rule.box_classes, images.files, notes)
    features = Features(inputs, frozenset(names))
    return Media(features, marks, images, boxes)
