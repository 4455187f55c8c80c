"""The target's further tables and its previous model, opened only when a score asks for them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from certify.dataset.binding import Dataset, bind
from certify.dataset.checklist import Documents
from certify.dataset.trials import after_trials
from certify.errors import SettingError
from certify.formats.setup import ModelFacts
from certify.models.base import Model
from certify.tables.base import Table
from certify.tables.readers import open_other


class Bound(NamedTuple):
    table: Table
    dataset: Dataset


class Version(NamedTuple):
    """Another model, and how it reads the test data."""

    model: Model
    dataset: Dataset


@dataclass(frozen=True)
class Extras:
    sources: Mapping[str, Any]
    facts: ModelFacts | None
    """Of the model that is assessed."""
    open_previous: Callable[[], tuple[Version, ModelFacts]]
    trust_code: bool = False
    """Whether a judge may run code."""
    _opened: dict[str, Table] = field(default_factory=dict)

    def open(self, key: str, dataset: Dataset) -> Table:
        """Return a further table, which is opened once so that all steps read the same rows."""
        if key not in self._opened:
            source, read = self.sources[key], dataset.target.read
            self._opened[key] = open_other(source, read, key, dataset.columns)
        return self._opened[key]

    def is_open(self, key: str) -> bool:
        return key in self._opened

    def table(self, key: str, dataset: Dataset, model: Model, *, labelled: bool) -> Bound:
        """Return a table of the same inputs as the test data, with or without true outcomes."""
        assert dataset.features is not None
        target = dataset.target.model_copy(
            update={
                "label": dataset.target.label if labelled else None,
                "features": []
                if model.signature.inputs or not dataset.modality.reads_columns
                else list(dataset.features.inputs),
                "protected": [],
                "unit": None,
                "join": None,
            }
        )
        table = self.open(key, dataset).for_one_use()
        try:
            bound = bind(target, table, model, like=dataset)
        except SettingError as error:
            raise SettingError(str(error), key) from error
        assert bound.features is not None
        bound.notes[:] = after_trials(bound.notes, bound.features, model, table, bound.rows)
        return Bound(table, bound)

    @cached_property
    def documents(self) -> Documents:
        return Documents(self.sources)


class Subject(NamedTuple):
    """All that is assessed."""

    dataset: Dataset
    model: Model | None
    table: Table
    extras: Extras
