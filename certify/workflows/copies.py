"""How far a target's rows are copies of each other, or of its training data."""

from certify.evidence.independence import copied_media, measure_independence, shared_units
from certify.formats.setup import Independence, TableFacts
from certify.inputs.columns import profile
from certify.inputs.extras import Bound
from certify.inputs.readers import notes_on, open_other
from certify.stats.arrays import Mask
from certify.workflows.locating import Located
from certify.workflows.targets import Opened, table_facts


def find_copies(
    located: Located, opened: Opened, drawn: Mask, notes: list[str]
) -> tuple[Independence, TableFacts | None]:
    """With the facts of the training data, if there is any."""
    layout, table, name = opened.layout, opened.table, located.target.train_data
    if "train_data" not in located.sources:
        return measure_independence(layout, table, drawn, None), None
    if opened.model and layout.media:
        other, bound = opened.extras.table("train_data", layout, opened.model, labelled=False)
        columns, facts = bound.columns, table_facts(other, name, bound)
        independence = copied_media(Bound(table, layout), drawn, Bound(other, bound))
    else:
        other = open_other(
            located.sources["train_data"], layout.target.read, "train_data", table.columns
        )
        columns, rows = profile(other)
        facts = table_facts(other, name, rows)
        independence = measure_independence(layout, table, drawn, (other, columns))
    notes += notes_on(other, "train_data") + shared_units(layout, table, other, columns)
    return independence, facts
