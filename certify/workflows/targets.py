"""Opens a target's model and data, and checks that they suit each other."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from certify.errors import SettingError
from certify.formats.report import ModelFacts
from certify.inputs.amounts import as_amounts
from certify.inputs.extras import Extras, Version
from certify.inputs.layout import Layout, bind
from certify.inputs.model_files import other_version
from certify.inputs.models import Model, NoAnswers, probe
from certify.inputs.opening import open_model
from certify.inputs.readers import open_table
from certify.inputs.tables import Table
from certify.scores.study import Subject
from certify.workflows.locating import Located
from certify.workflows.responses import CAVEAT

INSPECTED_ROWS = 2000


@dataclass(frozen=True)
class Opened:
    table: Table
    model: Model | None
    model_facts: ModelFacts | None
    layout: Layout
    extras: Extras

    @property
    def subject(self) -> Subject:
        return Subject(self.layout, self.model, self.table, self.extras)

    def values_of(self, wanted: Sequence[int]) -> dict[int, dict[str, str | None]]:
        """Only the columns in use, so never a name that merely stood beside them."""
        rows = self.table.pick(np.array(wanted, dtype=np.int64), self.layout.needed_columns)
        values: dict[int, dict[str, str | None]] = {int(number): {} for number in rows.numbers}
        for name in rows.cells.column_names:
            indices, texts = self.layout.columns[name].encode(rows.cells)
            for number, index in zip(rows.numbers, indices, strict=True):
                values[int(number)][name] = texts[index]
        return values


def _open_previous(located: Located, table: Table, trust: bool) -> tuple[Version, ModelFacts]:
    target = located.target.model_copy(update={"model": located.target.previous_model})
    sources = {"model": located.sources["previous_model"], "data": table}
    try:
        opened = open_target(Located(target, sources, located.document), trust_model_code=trust)
    except SettingError as error:
        raise SettingError(f"With {target.model}: {error}", "previous_model") from error
    assert opened.model is not None
    assert opened.model_facts is not None
    return Version(opened.model, opened.layout), opened.model_facts


def open_target(located: Located, *, trust_model_code: bool) -> Opened:
    """Inside `hosting`, the model runs on its terms and is closed with it."""
    target = located.target
    table = open_table(located.sources["data"], target.read)
    previous = cache(partial(_open_previous, located, table, trust_model_code))
    if target.model is None:
        extras = Extras(located.sources, None, previous)
        return Opened(table, None, None, bind(target, table, None), extras)
    model, facts = open_model(located.sources["model"], target, trust_code=trust_model_code)
    if target.task == "regression":
        model = as_amounts(model)
    layout = bind(target, table, model)
    assert layout.features is not None
    try:
        first = next(table.batches(list(layout.features.inputs)))
        frame = layout.features.frame(first.cells)
        layout.notes.extend(model.inspect(frame[:INSPECTED_ROWS]))
        probe(partial(layout.decide, model), frame)
    except NoAnswers as error:
        advice = other_version(facts.saved_with.get("scikit-learn"))
        raise SettingError(
            f"The model gives no answer for the rows of {table.name} ({error})."
            + (advice or " It must give one output, from columns as in its training."),
            "model",
        ) from error
    if facts.is_endpoint:
        layout.notes.append(CAVEAT)
    facts = facts.model_copy(update={"name": target.model, "inputs": list(layout.features.inputs)})
    return Opened(table, model, facts, layout, Extras(located.sources, facts, previous))
