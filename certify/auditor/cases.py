"""`cases.parquet`: the picks, and a sample of the pool for a review to turn to."""

import io
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from zlib import crc32

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from certify.auditor.explainers import PredictedRows
from certify.auditor.learning.traits import text_vectors
from certify.auditor.pool import Pool
from certify.auditor.saved import screen_of
from certify.bounds.arrays import Floats, Ints, Mask
from certify.bounds.draws import uniform
from certify.dataset.identifiers import names_a_case, names_a_person
from certify.explain.summaries import word_embeddings
from certify.formats.audit import Pick
from certify.formats.auditor import Auditor
from certify.tables.base import Rows
from certify.tables.columns import as_text
from certify.tables.frames import FrameTable
from certify.tables.notation import parse
from certify.tables.words import as_texts

_VERSION = {b"certify.format": b"1"}
_UNKNOWN_RISK = 0.2
_ROLES = b"certify.columns"
_FRAMES = {
    "values": "value.",
    "identifiers": "identifier.",
    "dates": "date.",
    "attributions": "attribution.",
    "measures": "measure.",
}
"""The prefix of each frame's columns in the file."""


@dataclass(frozen=True, eq=False)
class StoredCases:
    """Rows that the model answered, with no label. Release 0.1.0 stored nothing after `looks`."""

    rows: Ints
    predictions: list[str]
    confidence: Floats
    """NaN where the model gives none."""
    risk: Floats
    """The probability of an error before any judgement; NaN where nothing tells it."""
    values: pd.DataFrame
    """The columns that the auditor looks at."""
    identifiers: pd.DataFrame
    """The others, as text: ids, dates, texts and the names of images."""
    looks: Floats
    """(rows, features): the embeddings of texts or images. In 0.1.0, an image's 8 × 8 colors."""
    dates: pd.DataFrame = field(default_factory=pd.DataFrame)
    """The columns that hold dates, however they were spelled, as dates."""
    attributions: pd.DataFrame = field(default_factory=pd.DataFrame)
    """Each input's signed percentage of its row's attributions, where those are cheap."""
    measures: pd.DataFrame = field(default_factory=pd.DataFrame)
    """An image's brightness and the like."""
    trait_columns: list[str] | None = None
    """The values and dates that may describe a slice, the most promising first. None for all."""
    text_columns: list[str] = field(default_factory=list)
    """The columns of free text."""

    @property
    def starting_risk(self) -> Floats:
        """The same guess stands in wherever nothing tells the risk."""
        return np.where(np.isnan(self.risk), _UNKNOWN_RISK, self.risk)

    def take(self, places: Ints) -> "StoredCases":
        """Return the cases at these places, in this order."""
        frames = {
            name: frame.iloc[places].reset_index(drop=True)
            for name in _FRAMES
            if len(frame := getattr(self, name))
        }
        return replace(
            self,
            rows=self.rows[places],
            predictions=[self.predictions[at] for at in places],
            confidence=self.confidence[places],
            risk=self.risk[places],
            looks=self.looks[places],
            **frames,
        )

    def described(self) -> pd.DataFrame:
        """Return the columns that may describe a slice, with dates as dates."""
        if self.trait_columns is None:
            return self.values
        columns = dict(self.values.items()) | dict(self.dates.items())
        return pd.DataFrame({name: columns[name] for name in self.trait_columns})

    def texts(self, names: Sequence[str]) -> list[str]:
        """Return each case's texts in these columns, as one."""
        columns = ((self.values if n in self.values else self.identifiers)[n] for n in names)
        return [" ".join(as_texts(own)) for own in zip(*map(list, columns), strict=True)]

    def pick(self, place: int) -> Pick:
        """Return a case as a pick without reasons."""
        confidence = float(self.confidence[place])
        return Pick(
            row=int(self.rows[place]),
            prediction=self.predictions[place],
            confidence=None if np.isnan(confidence) else confidence,
        )

    def to_parquet(self) -> bytes:
        arrays = {
            prefix + name: cells
            for key, prefix in _FRAMES.items()
            for name, cells in FrameTable.arrays(getattr(self, key)).items()
        }
        roles = {"traits": self.trait_columns, "texts": self.text_columns}
        own = {
            "row": self.rows,
            "prediction": pa.array(self.predictions, pa.string()),
            "confidence": self.confidence,
            "risk": self.risk,
            "look": pa.array([look.astype("<f2").tobytes() for look in self.looks], pa.binary()),
        }
        table = pa.table({**own, **arrays})
        buffer = io.BytesIO()
        with pq.ParquetWriter(buffer, table.schema, compression="zstd", store_schema=False) as file:
            file.add_key_value_metadata({**_VERSION, _ROLES: json.dumps(roles).encode()})
            file.write_table(table)
        return buffer.getvalue()

    @classmethod
    def read(cls, path: Path, rows: Sequence[int] | None = None) -> "StoredCases":
        """Read all the cases, or these rows in this order. Raise a pyarrow error on damage."""
        with pq.ParquetFile(path) as file:
            metadata = file.metadata.metadata or {}
            if not _VERSION.items() <= metadata.items():
                raise ValueError("it has another version")
            table = file.read()
        if rows is not None:
            places = pd.Index(table["row"].to_numpy()).get_indexer(pd.Index(rows))
            if (places < 0).any():
                raise ValueError("it lacks a row")
            table = table.take(places)

        def part(prefix: str) -> pd.DataFrame:
            names = [name for name in table.column_names if name.startswith(prefix)]
            columns = {name.removeprefix(prefix): table[name].to_pandas() for name in names}
            return pd.DataFrame(columns, index=pd.RangeIndex(len(table)))

        looks = np.frombuffer(b"".join(table["look"].to_pylist()), "<f2")
        roles = json.loads(metadata.get(_ROLES, b"{}"))
        if not {*(roles.get("traits") or ()), *roles.get("texts", ())} <= {
            name.partition(".")[2] for name in table.column_names
        }:
            raise ValueError("it lacks a column")
        return cls(
            table["row"].to_numpy(),
            table["prediction"].to_pylist(),
            table["confidence"].to_numpy(),
            table["risk"].to_numpy(),
            looks=looks.reshape(len(table), len(looks) // max(1, len(table))).astype(float),
            trait_columns=roles.get("traits"),
            text_columns=roles.get("texts", []),
            **{key: part(prefix) for key, prefix in _FRAMES.items()},
        )


MAX_ROWS = {"table": 100_000, "text": 100_000, "image": 10_000}
_MAX_CELLS = 10_000_000
_PROSE_WORDS, _PROSE_SAMPLE = 5, 1000


class PoolSampler:
    """Of a larger pool, it keeps random rows."""

    def __init__(self, pool: Pool, seed: int) -> None:
        self._pool, self._seed = pool, seed
        self.parts: list[PredictedRows] = []

    def watch(self, parts: Iterator[PredictedRows], drawn: Mask) -> Iterator[PredictedRows]:
        dataset, numbers = self._pool.dataset, np.flatnonzero(drawn)
        most = min(MAX_ROWS[dataset.target.medium], _MAX_CELLS // len(dataset.columns))
        wanted = np.zeros(len(drawn), dtype=bool)
        wanted[numbers[np.argsort(uniform(self._seed, "audit/keep", numbers))[:most]]] = True
        for seen in parts:
            self.parts.append(seen.where(wanted[seen.rows.numbers]))
            yield seen


def stored_cases(
    pool: Pool,
    picked: PredictedRows,
    others: list[PredictedRows],
    auditor: Auditor | None,
    *,
    with_attributions: bool = True,
) -> StoredCases:
    """Return the picks in their order, and then the others in the table's.

    Each text or image goes through the model once more, for its embedding.
    """
    parts = [picked, *(p.where(~np.isin(p.rows.numbers, picked.rows.numbers)) for p in others)]
    seen = PredictedRows.join([part for part in parts if len(part.answers)])
    order = np.argsort(seen.rows.numbers)
    seen = seen.take(order)  # Nothing may depend on which rows were picked.
    confidence = risk = np.full(len(seen.answers), np.nan)
    if pool.has_probabilities and not pool.is_regression:
        confidence = seen.outputs[np.arange(len(risk)), seen.answers.astype(int)]
        risk = 1 - confidence
    if auditor:
        screen, columns = screen_of(auditor)
        risk = screen.risk(pool.cases(seen, columns, auditor.classes))
    summaries, identifiers = pool.explainer.summarize(seen), _identifiers(pool, seen.rows)
    cases = StoredCases(
        seen.rows.numbers,
        list(map(pool.prediction_text, seen.answers)),
        confidence,
        risk,
        seen.context,
        identifiers,
        summaries.embeddings,
        _dates(pool, seen.rows),
        pool.explainer.cheap_attributions(seen) if with_attributions else pd.DataFrame(),
        summaries.measures,
        text_columns=_text_columns(pool, seen.context, identifiers),
    )
    if cases.text_columns and not cases.looks.shape[1]:
        vectors, _ = text_vectors(cases.texts(cases.text_columns))
        cases = replace(cases, looks=word_embeddings(vectors))
    return replace(cases, trait_columns=_trait_columns(pool, cases)).take(np.argsort(order))


def _may_describe(pool: Pool, name: str) -> bool:
    """Return whether a column tells of a case itself: no outcome, id, weight or annotation."""
    dataset, column = pool.dataset, pool.dataset.columns[name]
    target = dataset.target
    marks = target.reasoning.mark_columns if target.reasoning else []
    if name in (pool.label, target.prediction, target.unit, target.weight, target.image, *marks):
        return False
    return not (names_a_person(column) or names_a_case(column, dataset.rows))


def _trait_columns(pool: Pool, cases: StoredCases) -> list[str]:
    """Not every column of a wide table gets a trait, and its place in the table must not decide."""
    protected = {name for item in pool.dataset.target.protected for name in item.columns}
    reliance = cases.attributions.abs().mean().to_dict()
    names = {*map(str, cases.values), *map(str, cases.dates)} - set(cases.text_columns)
    return sorted(
        (name for name in names if _may_describe(pool, name)),
        key=lambda name: (
            name not in protected,
            -reliance.get(name, 0),
            crc32(name.encode()),
            name,
        ),
    )


def _dates(pool: Pool, rows: Rows) -> pd.DataFrame:
    """Dates whose day could be their month are left out."""
    found = {}
    for name, column in pool.dataset.columns.items():
        spelling = column.dates.spelling
        if spelling and not column.dates.doubt(name) and _may_describe(pool, name):
            indices, texts = column.encode(rows.cells)
            moments = parse(texts, spelling).dt.tz_localize(None)
            found[name] = moments.to_numpy("datetime64[ms]")[indices]
    return pd.DataFrame(found)


def _text_columns(pool: Pool, values: pd.DataFrame, identifiers: pd.DataFrame) -> list[str]:
    """Return the texts that the model reads. Beside recorded outputs, that may be any prose."""
    if pool.dataset.media:
        return list(pool.dataset.target.text)
    features, found = pool.dataset.features, []
    for name, column in [*values.items(), *identifiers.items()]:
        if column.dtype.kind == "O" and (features is None or name in features.inputs):
            head = [text for text in as_texts(column[:_PROSE_SAMPLE].tolist()) if text]
            is_varied = 2 * len(set(head)) > len(head)
            if is_varied and np.median([len(text.split()) for text in head]) >= _PROSE_WORDS:
                found.append(str(name))
    return [name for name in found if _may_describe(pool, name)]


def _identifiers(pool: Pool, rows: Rows) -> pd.DataFrame:
    """The ids, dates, texts and files, by which a person finds the case."""
    known = {pool.label, pool.dataset.target.prediction, *pool.context_columns}
    found = pd.DataFrame(index=pd.RangeIndex(len(rows.numbers)))
    for name in (name for name in pool.dataset.columns if name not in known):
        cells = rows.cells[name]
        if pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type):
            found[name] = cells.cast(pa.string()).to_pylist()
        elif pool.dataset.columns[name].kind != "other":
            found[name] = as_text(cells).to_pylist()
    return found
