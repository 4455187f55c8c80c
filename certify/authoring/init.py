"""Write a target file to start from. Whatever is a guess stays a comment."""

import json
import re
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from certify.authoring import guesses
from certify.authoring.guesses import MediaGuess, Preview, folder_of, guess_media, preview
from certify.errors import InputError
from certify.files import path_from, require_absent, write_file
from certify.formats.target import split_function
from certify.formats.target_settings import Reading
from certify.hub import from_hub, hub_name, is_hub_name
from certify.models.names import source_column
from certify.tables.columns import Column, profile
from certify.tables.readers import open_table
from certify.text import amount, joined, listed, plural, visible

_FEW_VALUES = 12
_SPECIAL = ("true", "false", "null", "yes", "no", "on", "off")

_TEMPLATE = """\
# What certify assesses. Paths are relative to this file.
# Commented lines are guesses or examples. Confirm or correct those that apply, remove their "# ",
# then run certify check on this file.
name: {name}
# vendor: YOUR COMPANY          # needed for signing
# intended_use: WHAT IT IS FOR  # likewise

data: {data}
{model}

{meanings}

# decision_threshold: 0.5       # favorable when its probability is at least this
{reasoning}
# train_data: FILE              # to check that the model was not trained on the test rows

# The data has {rows} and these columns:
{columns}
"""

Columns = Mapping[str, Column]


def init(data: Path, model: Path | None, out: Path) -> None:
    """Write a target for the table and the model to `out`, with each guess as a comment."""
    require_absent(out)
    function = None
    if model is not None:
        file, function = split_function(str(model))
        model = from_hub(file) if is_hub_name(file) else Path(file)
        if not model.exists():
            raise InputError(f"{model}: no such file. Check the path.")
    table = open_table(data, Reading())
    columns, rows = profile(table)
    model_preview = preview(model) if model else Preview()
    own = (model_preview.signature.inputs if model_preview.signature else None) or ()
    inputs = [name if name in columns else source_column(name, own, columns) for name in own]
    classes = (
        model_preview.signature.classes
        if model_preview.signature and not model_preview.unnamed_classes
        else ()
    )
    media = guess_media(table, columns, model_preview.modality)
    width = model_preview.signature.width if model_preview.signature else None
    if media and (inputs or width) and set(inputs) != set(media.inputs):
        media = None  # The model reads a table, in which there happens to be such a column.
    taken = [*media.inputs, *media.annotations] if media else inputs
    label, reason = guesses.label(columns, taken, classes) or (None, "")
    if model is None:
        source = list(_without_a_model(columns))
    else:
        path = hub_name(model) or path_from(out.parent, model)
        path += f":{function}" if function else ""
        model_preview = model_preview._replace(functions=()) if function else model_preview
        needs = _needs(
            model_preview, bool(function or model_preview.functions), columns, inputs, label
        )
        source = [f"model: {_yaml(path)}", *needs]
    if media:
        source += _media(media, model_preview, data, out)
    text = _TEMPLATE.format(
        name=_yaml(_name(model or data)),
        reasoning=_reasoning(media),
        data=_yaml(path_from(out.parent, data)),
        model="\n".join(source),
        meanings="\n".join(_meanings(columns, label, reason, model_preview)),
        rows=plural(rows, "row"),
        columns="\n".join(
            f"#   {visible(name)}: {_content(item)}" for name, item in columns.items()
        ),
    )
    write_file(out, text.encode())


def _name(path: Path) -> str:
    if hub := hub_name(path):
        return hub.partition("@")[0].rpartition("/")[2]
    return path.resolve().name.split(".")[0] or "Unnamed model"


def _yaml(value: object) -> str:
    return visible(json.dumps(value, ensure_ascii=False))


def _proposal(key: str, value: object, remark: str) -> str:
    return _example(f"{key}: {_flow(value)}", remark)


def _flow(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {_flow(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_flow, value)) + "]"
    is_word = isinstance(value, str) and re.fullmatch(r"[a-z][a-z0-9_]*", value)
    return str(value) if is_word and value not in _SPECIAL else _yaml(value)


def _example(setting: str, remark: str) -> str:
    return f"# {setting:<28}  # {remark}"


def _remark(text: str) -> list[str]:
    return [f"# {line}" for line in textwrap.wrap(visible(text), 96)]


def _without_a_model(columns: Columns) -> Iterator[str]:
    yield "# Choose one of these two:"
    yield _example("model: FILE", "skops, ONNX, XGBoost, LightGBM, or code.py:predict")
    if name := guesses.prediction(columns):
        yield _proposal("prediction", name, "or the model's recorded outputs; going by its name")
    else:
        yield _example("prediction: COLUMN", "or the model's recorded outputs")


def _needs(
    model_preview: Preview,
    is_code: bool,
    columns: Columns,
    inputs: Sequence[str],
    label: str | None,
) -> Iterator[str]:
    """Yield the lines for the settings that this model's format asks for."""
    yield from _remark(model_preview.remark)
    outcomes = guesses.values_of(columns[label]) if label else []
    if model_preview.functions:
        defined = joined(map(visible, model_preview.functions))
        yield _proposal(
            "function", model_preview.functions[0], f"needed; the code defines {defined}"
        )
    if is_code and label and not outcomes and columns[label].kind == "number":
        yield _example("task: regression", "needed if the function gives amounts")
    elif is_code:
        yield _proposal("classes", outcomes or ["A", "B"], "needed: all that it can predict")
        yield _example("returns: probabilities", "if it gives one for each of those, in order")
    if model_preview.is_torch:
        remark = "needed, in the order of its outputs; or task: regression"
        yield _proposal("classes", outcomes or ["A", "B"], remark)
    if count := model_preview.unnamed_classes:
        names = outcomes if len(outcomes) == count else list(range(count))
        yield _proposal("classes", names, "needed: as coded 0, 1, ... in training; check the order")
    if model_preview.asks_about_zeros:
        yield _example("zero_is_missing: CHOOSE", "needed: true if trained on a sparse matrix")
    if model_preview.signature and (width := model_preview.signature.width) and not inputs:
        others = [name for name in columns if name != label]
        remark = f"its {plural(width, 'input')}, in the order of training"
        yield _proposal("features", others if len(others) == width else ["COLUMN"], remark)
    if missing := [name for name in inputs if name not in columns]:
        yield from _remark(f"The model takes {listed(missing)}, which the data lacks.")


def _media(media: MediaGuess, model_preview: Preview, data: Path, out: Path) -> Iterator[str]:
    what = "a text, or a pair in order" if media.modality == "text" else "image files"
    remark = f"{'needed: the' if model_preview.modality else 'if the'} model reads {what}"
    names = media.inputs or ["COLUMN"]
    yield _proposal(media.modality, names if names[1:] else names[0], remark)
    if media.modality == "text":
        return
    folder = folder_of(media.first_file, data.parent)
    if folder is None:
        yield _example("image_folder: FOLDER", "needed: the files are not beside the data")
    elif folder != data.parent:
        yield _proposal("image_folder", path_from(out.parent, folder), "the first file is there")
    if not model_preview.modality:
        setting = "preprocess: {size: 256, crop: 224, mean: 0.5, std: 0.5}"
        yield _example(setting, "for a torch module: as in training")


def _reasoning(media: MediaGuess | None) -> str:
    if media is None:
        remark = "inputs that must not be among a prediction's main reasons"
        return _example("reasoning: {irrelevant: [COLUMN]}", remark)
    if media.modality == "text":
        remark = "the same texts, with the words that matter as *word*"
        return _proposal("reasoning", {"highlights": media.annotations or ["COLUMN"]}, remark)
    if media.annotations:
        return _proposal(
            "reasoning", {"masks": media.annotations[0]}, "black where nothing matters"
        )
    return _example("reasoning: {boxes: FILE}", "a table of boxes around what matters")


def _meanings(
    columns: Columns, label: str | None, reason: str, model_preview: Preview
) -> Iterator[str]:
    if label:
        yield _proposal("label", label, f"the true outcomes? A guess: {reason}")
    else:
        yield _example("label: COLUMN", "the true outcomes, if you have them")
    if not model_preview.signature or model_preview.signature.task == "classification":
        yield from _favorable(columns[label] if label else None)
    if entries := guesses.protected(columns, label):
        yield _proposal("protected", entries, "a guess from their names")
    else:
        yield _example("protected: [COLUMN, COLUMN]", "for bands: {column: age, cuts: [40]}")
    if unit := guesses.unit(columns):
        yield _proposal("unit", unit, "a guess: one person seems to fill several rows")
    else:
        yield _example("unit: COLUMN", "if one person can fill several rows")


def _favorable(label: Column | None) -> Iterator[str]:
    remark = "the outcome that benefits the person"
    values = guesses.values_of(label) if label else []
    if label and (guess := guesses.favorable(label.name, values)):
        yield _proposal("favorable", guess, f"{remark}? A guess among {listed(values)}")
    elif values:
        yield _example("favorable: CHOOSE", f"{remark}: {listed(values, word='or')}")
    elif not label or label.kind != "number":
        yield _example("favorable: CHOOSE", remark)


def _content(column: Column) -> str:
    if column.counts is not None and len(column.counts) <= _FEW_VALUES:
        return listed((value for value, _ in column.counts.most_common()), _FEW_VALUES)
    if column.kind == "number":
        return f"numbers from {amount(column.low)} to {amount(column.high)}"
    return (
        plural(len(column.counts), "different value") if column.counts else "many different values"
    )
