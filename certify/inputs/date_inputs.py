"""Whether a model takes dates as dates or as text. Its file does not say, so both are tried."""

from functools import partial

import numpy as np

from certify.errors import SettingError
from certify.inputs.features import DateForm, Feature, Features, require_sure_dates
from certify.inputs.models import Model, attempt
from certify.inputs.tables import Table
from certify.inputs.trials import response
from certify.notices import Notice
from certify.stats.arrays import Floats
from certify.text import listed

_TRIED_ROWS = 2000


def settle_dates(features: Features, model: Model, table: Table, notes: list[Notice]) -> None:
    for name, item in features.inputs.items():
        unknown = name in features.used and not item.is_text and not item.categories
        if unknown and item.column.dates.broken:
            require_sure_dates(item.column, table)
    dated = {
        name: item
        for name, item in features.inputs.items()
        if (item.column.dates.spelling or item.column.dates.stated) and not item.categories
    }
    for item in dated.values():
        if item.column.dates.stated:
            item.as_dates = "iso text" if item.is_text else "dates"
    undecided = {
        name: item
        for name, item in dated.items()
        if not item.is_text and not item.column.dates.stated and name in features.used
    }
    if undecided:
        _try_forms(undecided, features, model, table)
    for name, item in dated.items():
        if item.as_dates != "as written":
            require_sure_dates(item.column, table)
            code = "input-as-dates" if item.as_dates == "dates" else "input-as-iso-text"
            notes.append(Notice(code, column=name))


def _try_forms(
    undecided: dict[str, Feature], features: Features, model: Model, table: Table
) -> None:
    cells = next(table.batches(list(features.inputs), _TRIED_ROWS)).cells
    complete = ~features.frame(cells).isna().any(axis=1).to_numpy()
    cells = cells.filter(complete) if complete.any() else cells

    def answers(form: DateForm) -> Floats | None:
        for item in undecided.values():
            item.as_dates = form
        found = attempt(partial(response, model), features.frame(cells))
        return None if isinstance(found, Exception) or np.isnan(found).all() else found

    written = answers("as written")
    if written is not None and all(item.column.kind == "other" for item in undecided.values()):
        return  # The file has real dates, and the model takes them.
    dates, iso = answers("dates"), answers("iso text")
    taken = [found for found in (written, dates, iso) if found is not None]
    if not all(np.allclose(taken[0], other, equal_nan=True) for other in taken[1:]):
        name, item = next(iter(undecided.items()))
        require_sure_dates(item.column, table)
        raise SettingError(
            f"The model's answers depend on the form of the dates in {listed(undecided)}. Say what "
            f"it was trained on: text as in this file, with read: {{text: [{name}]}}; dates, with "
            f'read: {{dates: {{{name}: "{item.column.dates.spelling}"}}}}; or text like '
            "2024-01-31, with both.",
            "data",
        )
    for item in undecided.values():
        if dates is not None:
            item.as_dates = "dates"
        elif written is not None or iso is None:
            item.as_dates = "as written"
