"""Write a commented target file to start from."""

import json
from pathlib import Path

from certify.errors import InputError
from certify.files import path_from, require_absent, write_file
from certify.formats.reading import Reading
from certify.inputs.columns import Column, profile
from certify.inputs.readers import open_table
from certify.text import amount, listed, plural, visible

_FEW_VALUES = 12

_TEMPLATE = """\
# What certify assesses. Paths are relative to this file.
# Fill in the commented lines that apply, then run certify check on this file.
name: {name}
# vendor: YOUR COMPANY          # needed for signing
# intended_use: WHAT IT IS FOR  # likewise

data: {data}
{model}

# label: COLUMN                 # the true outcomes, if you have them
# favorable: "VALUE"            # the outcome that benefits the person; never guessed
# protected: [COLUMN, COLUMN]   # cut a number into bands with {{column: age, cuts: [40]}}

# decision_threshold: 0.5       # favorable when its probability is at least this
# unit: COLUMN                  # if one person can fill several rows
# reasoning: {{irrelevant: [COLUMN]}}  # inputs that must not be among an answer's main reasons
# train_data: FILE              # to check that the model was not trained on the test rows

# The data has {rows} and these columns:
{columns}
"""

_NO_MODEL = """\
# Choose one of these two:
# model: model.skops            # a fitted scikit-learn pipeline
# prediction: COLUMN            # or the model's recorded outputs"""


def init(data: Path, model: Path | None, out: Path) -> None:
    require_absent(out)
    if model is not None and not model.exists():
        raise InputError(f"{model}: no such file. Check the path.")
    columns, rows = profile(open_table(data, Reading()))
    text = _TEMPLATE.format(
        name=_scalar((model or data).resolve().name.split(".")[0] or "Unnamed model"),
        data=_scalar(path_from(out.parent, data)),
        model=f"model: {_scalar(path_from(out.parent, model))}" if model else _NO_MODEL,
        rows=plural(rows, "row"),
        columns="\n".join(
            f"#   {visible(name)}: {_content(item)}" for name, item in columns.items()
        ),
    )
    write_file(out, text.encode())


def _scalar(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _content(column: Column) -> str:
    if column.counts is not None and len(column.counts) <= _FEW_VALUES:
        return listed((value for value, _ in column.counts.most_common()), _FEW_VALUES)
    if column.kind == "number":
        return f"numbers from {amount(column.low)} to {amount(column.high)}"
    return (
        plural(len(column.counts), "different value") if column.counts else "many different values"
    )
