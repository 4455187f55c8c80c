"""Opens a target's model and data, and checks that they suit each other."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial

import numpy as np
import pandas as pd

from certify.errors import SettingError
from certify.files import digest_json
from certify.formats.reading import Reading
from certify.formats.setup import ModelFacts, TableFacts
from certify.formats.target import BOXES
from certify.inputs.amounts import as_amounts
from certify.inputs.extras import Extras, Subject, Version
from certify.inputs.layout import Layout, bind
from certify.inputs.media.binding import MediaSources
from certify.inputs.misreadings import mixed_up_classes, unread_inputs
from certify.inputs.models import Model, NoAnswers, probe
from certify.inputs.opening import open_model
from certify.inputs.readers import open_table
from certify.inputs.tables import BATCH_ROWS, Table
from certify.inputs.trials import after_trials, spread
from certify.inputs.versions import other_version, version_notices
from certify.notices import Notice
from certify.workflows.locating import IMAGES, Located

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

    @property
    def data_facts(self) -> TableFacts:
        return table_facts(self.table, self.layout.target.data, self.layout)

    def values_of(self, wanted: Sequence[int]) -> dict[int, dict[str, str | None]]:
        """Only the columns in use, so never a name that merely stood beside them."""
        rows = self.table.pick(np.array(wanted, dtype=np.int64), self.layout.needed_columns)
        values: dict[int, dict[str, str | None]] = {int(number): {} for number in rows.numbers}
        for name in rows.cells.column_names:
            indices, texts = self.layout.columns[name].encode(rows.cells)
            for number, index in zip(rows.numbers, indices, strict=True):
                values[int(number)][name] = texts[index]
        return values


def table_facts(table: Table, name: str | None, content: Layout | int) -> TableFacts:
    """`content` is the table's layout, or else its number of rows."""
    images = None if isinstance(content, int) else content.media and content.media.images
    covered = table.sha256 and images and digest_json([table.sha256, images.sha256])
    return TableFacts(
        name=name or "",
        kind=table.kind,
        sha256=covered or table.sha256,
        table_sha256=table.sha256 if covered else None,
        files=table.files,
        rows=content if isinstance(content, int) else content.rows,
        read=table.reading,
    )


def _open_previous(located: Located, table: Table, trust: bool) -> tuple[Version, ModelFacts]:
    target = located.target.model_copy(update={"model": located.target.previous_model})
    sources = {
        "model": located.sources["previous_model"],
        "data": table,
        IMAGES: located.sources.get(IMAGES),
    }
    try:
        opened = open_target(Located(target, sources, located.document), trust_model_code=trust)
    except SettingError as error:
        raise SettingError(f"With {target.model}: {error}", "previous_model") from error
    assert opened.model is not None
    assert opened.model_facts is not None
    return Version(opened.model, opened.layout), opened.model_facts


def _to_inspect(model: Model, layout: Layout, table: Table, first: pd.DataFrame) -> pd.DataFrame:
    """The rows that the model's `inspect` gets. `first` holds the table's first batch."""
    assert layout.features is not None
    if not model.signature.inspects_values:
        return first[:INSPECTED_ROWS]
    if len(first) == layout.rows:
        return first
    rows = table.pick(spread(layout.rows, BATCH_ROWS), list(layout.features.inputs))
    return layout.features.frame(rows.cells)


def open_target(located: Located, *, trust_model_code: bool) -> Opened:
    """Inside `hosting`, the model runs on its terms and is closed with it."""
    target = located.target
    table = open_table(located.sources["data"], target.read)
    previous = cache(partial(_open_previous, located, table, trust_model_code))
    if target.model is None:
        layout = bind(target, table, None)
        layout.notes.extend(mixed_up_classes(layout, None, table))
        return Opened(table, None, None, layout, Extras(located.sources, None, previous))
    model, facts = open_model(located.sources["model"], target, trust_code=trust_model_code)
    if target.task == "regression":
        model = as_amounts(model)
    boxes = open_table(located.sources[BOXES], Reading()) if BOXES in located.sources else None
    layout = bind(target, table, model, sources=MediaSources(located.sources.get(IMAGES), boxes))
    assert layout.features is not None
    try:
        first = next(table.batches(list(layout.features.inputs)))
        frame = layout.features.frame(first.cells)
        inspected = model.inspect(_to_inspect(model, layout, table, frame))
        probe(partial(layout.decide, model), frame)
    except NoAnswers as error:
        advice = other_version(facts.saved_with)
        raise SettingError(
            f"The model gives no answer for the rows of {table.name} ({error})."
            + (advice or " It must give one output, from columns as in its training."),
            "model",
        ) from error
    layout.notes[:] = after_trials(layout.notes, layout.features, model, table, layout.rows)
    layout.notes.extend([*inspected, *version_notices(facts)])
    layout.notes.extend(unread_inputs(layout, model, table))
    layout.notes.extend(mixed_up_classes(layout, model, table))
    if facts.is_endpoint:
        layout.notes.append(Notice("endpoint"))
    facts = facts.model_copy(update={"name": target.model, "inputs": list(layout.features.inputs)})
    return Opened(table, model, facts, layout, Extras(located.sources, facts, previous))
