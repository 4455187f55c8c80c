"""Opens a model whose file only numbers its classes, where the labels are those same numbers."""

from certify.formats.target import Target
from certify.models.loading import LoadedModel
from certify.models.names import UnnamedClasses
from certify.models.opening import open_model
from certify.tables.base import Table, as_text
from certify.tables.spelling import MARKERS, TRUTH, code_key


def open_with_classes(
    source: object, target: Target, table: Table, *, trust_code: bool
) -> tuple[LoadedModel, Target]:
    """Return the model, and the target with the classes that it was opened with.

    Words as labels leave their order in doubt. So does a missing number: 1 and 2 may be codes
    that start from 1.
    """
    try:
        return open_model(source, target, trust_code=trust_code), target
    except UnnamedClasses as error:
        classes = _as_numbered(table, target.label, error.count)
        if classes is None:
            raise
    target = target.model_copy(update={"classes": classes})
    return open_model(source, target, trust_code=trust_code), target


def _as_numbered(table: Table, label: str | None, count: int) -> list[str] | None:
    if label is None or not table.has(label):
        return None
    found: set[str] = set()
    for rows in table.batches([label]):
        texts = as_text(rows.cells[label]).unique().drop_null().to_pylist()
        found |= {code_key(text).lower() for text in texts if text.strip() not in {"", *MARKERS}}
        if len(found) > count:
            return None
    if count == 2 and found == TRUTH.keys():
        return ["False", "True"]
    numbers = [str(at) for at in range(count)]
    return numbers if found == set(numbers) else None
