"""The columns that a name in a reasoning rule stands for."""

from certify.formats.target import Target
from certify.inputs.tables import Table


def named_columns(target: Target, name: str) -> list[str]:
    """A column of that name always counts, so that a target cannot point the name elsewhere."""
    mapped = [
        column for item in target.protected if item.attribute == name for column in item.columns
    ]
    return list(dict.fromkeys([*mapped, name]))


def require_reasoning_columns(target: Target, table: Table) -> None:
    attributes = {item.attribute for item in target.protected}
    for key in ("irrelevant", "forbidden") if target.reasoning else ():
        for index, name in enumerate(getattr(target.reasoning, key)):
            if name not in attributes:
                table.require(name, "reasoning", key, index)
