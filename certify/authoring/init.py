"""Write a target file to start from. Whatever is a guess stays a comment."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from certify.authoring import guesses, language_lines
from certify.authoring.column_names import name_columns
from certify.authoring.draft import CHOOSE, FILE, Line, Placeholder, Setting, render
from certify.authoring.guesses import MediaGuess, guess_media
from certify.authoring.layouts import Layout, find_layout, read_with
from certify.authoring.meaning_lines import (
    content_lines,
    favorable_line,
    label_line,
    people_lines,
    positive_line,
    weight_lines,
)
from certify.authoring.model_lines import format_lines, media_lines, reasoning_line, recorded_lines
from certify.authoring.needs import PROBABILITIES, Needs, needs_of
from certify.authoring.previews import Preview, preview
from certify.authoring.prompt_guesses import PromptGuess, guess_prompts
from certify.authoring.scheme_lines import further_settings, misfits
from certify.authoring.tidying import tidying
from certify.errors import InputError
from certify.files import path_from, require_absent, write_file
from certify.formats.documents import Document
from certify.formats.generation import GENERATION
from certify.formats.scheme import ResolvedScheme
from certify.formats.target import FOR_SIGNING, split_function
from certify.formats.target_settings import CHAT, Address, Endpoint, ModalityName, Reading, is_url
from certify.formats.yaml_text import parse_yaml
from certify.hub import from_hub, hub_name, is_hub_name
from certify.models.limits import ModelLimits, model_scope
from certify.models.names import source_column
from certify.tables.harness_logs import HarnessLog
from certify.text import joined

_HEAD = (
    "What certify assesses. Paths are relative to this file.",
    "Commented settings are proposals, or examples with CAPITALS to fill in. To confirm one, "
    'remove its "# ". Then run certify check on this file.',
)


@dataclass(frozen=True)
class Request:
    """What the user gave to `init`."""

    data: Path
    out: Path
    model: Path | str | None = None
    """A path, an `hf://` name, or the URL of a chat endpoint."""
    train_data: Path | None = None
    scheme: ResolvedScheme | None = None
    read: str | None = None
    """The settings under `read`, as YAML."""
    trust_model_code: bool = False


@dataclass(frozen=True)
class _Roles:
    """The likeliest meaning of each column."""

    inputs: list[str]
    media: MediaGuess | None
    prediction: str | None
    is_score: bool
    """Whether the recorded outputs are scores, rather than outcomes."""
    label: str | None
    reason: str
    has_classes: bool
    detects: bool = False
    """Whether one class is to be detected, and none need be favorable."""

    @property
    def medium(self) -> ModalityName:
        return self.media.modality if self.media else "table"


class _Draft(NamedTuple):
    """The part of a draft that depends on the kind of model."""

    layout: Layout
    needs: Needs
    medium: ModalityName
    task: str
    lines: list[Line]


def init(request: Request) -> None:
    """Write a target for the table and the model, with each guess as a comment."""
    require_absent(request.out)
    url = _chat_url(request.model)
    path, function = (None, None) if url else _find_model(request.model)
    with model_scope(ModelLimits()):
        model = preview(path, request.trust_model_code) if path else Preview()
    model = Preview(modality="prompt") if url else model
    if function:
        chats = tuple(name for name in model.chat_functions if name == function)
        model = model._replace(functions=(), chat_functions=chats)
    name = (hub_name(path) or path_from(request.out.parent, path)) if path else url
    name = f"{name}:{function}" if function else name
    stated = _stated_reading(request.read)
    training = _training_data(request.train_data, stated, model)
    layout = _layout(request.data, stated, model, training)
    if language := _language(layout, model, request.scheme):
        draft = _language_draft(request, name, model, layout, *language)
    else:
        draft = _predictor_draft(request, name, bool(function), model, layout, training)
    layout, needs = draft.layout, draft.needs

    lines: list[Line] = [
        *_HEAD,
        Setting("name", _name(path or request.data), "the model's name for readers", True),
        *(Setting(key, Placeholder(words), "for signing") for key, words in FOR_SIGNING.items()),
        "",
        *_data_lines(request, layout, stated, training),
        "",
        *draft.lines,
        "",
    ]
    if request.scheme:
        written = ["model", *(line.key for line in lines if not isinstance(line, str))]
        further = [
            *further_settings(needs, written),
            *misfits(request.scheme, draft.medium, draft.task, layout.rows),
        ]
        lines += [f"For the scheme {request.scheme.id}:", *further, ""] if further else []
    write_file(request.out, render([*lines, *content_lines(layout)], needs.keys).encode())


def _language(
    layout: Layout, model: Preview, scheme: ResolvedScheme | None
) -> tuple[PromptGuess, bool] | None:
    """Return the guesses for a language model if this seems to be one, and whether that is sure."""
    if model.modality != "prompt" and (model.signature or model.modality or model.is_torch):
        return None
    is_asked = scheme and any(spec.tasks == [GENERATION] for spec in scheme.specs.values())
    is_sure = bool(model.modality or is_asked or isinstance(layout.table, HarnessLog))
    guess = guess_prompts(layout)
    return (guess, is_sure) if is_sure or model.chat_functions or guess.is_telling else None


def _language_draft(
    request: Request,
    name: str | None,
    model: Preview,
    layout: Layout,
    guess: PromptGuess,
    is_sure: bool,
) -> _Draft:
    needs = needs_of(request.scheme, "prompt", has_classes=False) if request.scheme else Needs()
    lines = [
        *language_lines.source_lines(name, model, layout, guess, request.data, is_sure),
        "",
        *language_lines.answer_lines(layout, guess, needs, has_model=bool(name)),
    ]
    return _Draft(layout, needs, "prompt", GENERATION, lines)


def _predictor_draft(
    request: Request,
    name: str | None,
    names_function: bool,
    model: Preview,
    layout: Layout,
    training: Layout | None,
) -> _Draft:
    has_model = name is not None
    roles = _roles(layout, model, has_model, request.scheme)
    layout = _tidied(request.data, layout, model, roles, training)
    roles = replace(_roles(layout, model, has_model, request.scheme), label=roles.label)
    roles = replace(roles, detects=_detects(layout, model, roles, request.scheme))
    needs = _needs(request.scheme, roles, has_model)
    lines = [
        *_source_lines(request, name, names_function, model, layout, roles, needs),
        "",
        *_meaning_lines(layout, model, roles, needs),
    ]
    task = "classification" if roles.has_classes else "regression"
    return _Draft(layout, needs, roles.medium, task, lines)


def _chat_url(model: Path | str | None) -> str | None:
    if not (isinstance(model, str) and is_url(model)):
        return None
    if Endpoint().protocol_at(Address.parse(model).url) != CHAT:
        raise InputError(
            "Of endpoints, init knows only those whose URL ends in /chat/completions. Leave out "
            "--model, and write the URL into the draft."
        )
    return model


def _find_model(model: Path | str | None) -> tuple[Path | None, str | None]:
    if model is None:
        return None, None
    file, function = split_function(str(model))
    path = from_hub(file) if is_hub_name(file) else Path(file)
    if not path.exists():
        raise InputError(f"{path}: no such file. Check the path.")
    return path, function


def _name(path: Path) -> str:
    if hub := hub_name(path):
        return hub.partition("@")[0].rpartition("/")[2]
    return path.resolve().name.split(".")[0] or "Unnamed model"


def _stated_reading(text: str | None) -> dict[str, Any]:
    if text is None:
        return {}
    document = Document("--read", *parse_yaml(os.fsencode(text), "--read"))
    return document.parse(Reading).model_dump(exclude_unset=True)


def _layout(
    data: Path, stated: Mapping[str, Any], model: Preview, training: Layout | None
) -> Layout:
    signature = model.signature
    named = training.columns if training and "columns" not in training.read else {}
    inputs = (signature and signature.inputs) or ()
    try:
        return find_layout(data, stated, inputs, partial(name_columns, signature, named))
    except InputError as error:
        if "read: {" not in str(error):
            raise
        way = "To init, give such settings as --read '{KEY: VALUE}'."
        raise InputError(f"{error} {way}") from error


def _training_data(path: Path | None, stated: Mapping[str, Any], model: Preview) -> Layout | None:
    if path is None:
        return None
    own = Reading.model_validate(stated).of("train_data").model_dump(exclude_defaults=True)
    return _layout(path, own, model, None)


def _roles(
    layout: Layout, model: Preview, has_model: bool, scheme: ResolvedScheme | None
) -> _Roles:
    columns, signature = layout.columns, model.signature
    own = (signature and signature.inputs) or ()
    inputs = [name if name in columns else source_column(name, own, columns) for name in own]
    media = guess_media(layout.table, columns, model.modality)
    if media and (inputs or (signature and signature.width)) and set(inputs) != set(media.inputs):
        media = None  # The model reads a table, in which there happens to be such a column.
    specs = list(scheme.specs.values()) if scheme else []
    rates_scores = bool(specs) and all(spec.score == "good_score" for spec in specs)
    prediction = guesses.prediction(columns, prefers_scores=rates_scores)
    prediction = None if has_model and prediction in inputs else prediction
    taken = [*media.inputs, *media.annotations] if media else inputs
    if model.asks_about_offset and (offset := guesses.offset(columns, inputs)):
        taken = [*taken, offset[1]]
    classes = signature.classes if signature and not model.unnamed_classes else ()
    label, reason = guesses.label(columns, taken, classes, prediction) or (None, "")
    if has_model:
        prediction = None
    elif prediction is None and specs and not any("label" in spec.needs for spec in specs):
        prediction, label = label, None  # Such a scheme is for a table of decisions.
    is_score = prediction is not None and guesses.holds_scores(columns[prediction])
    if is_score and label and guesses.holds_scores(columns[label]):
        is_score, has_classes = False, not guesses.holds_amounts(columns[label])
    elif is_score and rates_scores:
        label, has_classes = None, False
    elif signature:
        has_classes = signature.task == "classification"
    else:
        has_classes = not (label and guesses.holds_amounts(columns[label]))
    return _Roles(inputs, media, prediction, is_score, label, reason, has_classes)


def _tidied(
    data: Path, layout: Layout, model: Preview, roles: _Roles, training: Layout | None
) -> Layout:
    """Return the table as it reads with the proposed `trim` and `replace`."""
    classes: Sequence[str] = ()
    if model.signature and not model.unnamed_classes:
        classes = model.signature.classes
    elif roles.prediction:
        classes = guesses.values_of(layout.columns[roles.prediction])
    elif training and roles.label in training.columns:
        classes = guesses.values_of(training.columns[roles.label])
    read, remarks = tidying(layout.columns, model.signature, roles.label, classes, layout.read)
    if not remarks:
        return layout
    return replace(
        read_with(data, read),
        remarks=[*layout.remarks, *remarks],
        training_sheet=layout.training_sheet,
    )


def _outcomes(layout: Layout, model: Preview, roles: _Roles) -> tuple[str, list[str]]:
    """Return the name of the column of outcomes, if there is one, and the outcomes."""
    name = roles.label or (None if roles.is_score else roles.prediction)
    outcomes = guesses.values_of(layout.columns[name]) if name else []
    if not outcomes and model.signature and not model.unnamed_classes:
        outcomes = list(model.signature.classes)
    return name or "", outcomes


def _detects(layout: Layout, model: Preview, roles: _Roles, scheme: ResolvedScheme | None) -> bool:
    is_asked = scheme and any("favorable" in spec.needs for spec in scheme.specs.values())
    is_told = roles.has_classes and guesses.positive(*_outcomes(layout, model, roles))
    return bool(is_told and not is_asked)


def _needs(scheme: ResolvedScheme | None, roles: _Roles, has_model: bool) -> Needs:
    needs = needs_of(scheme, roles.medium, roles.has_classes) if scheme else Needs()
    if roles.detects and "favorable" in needs.keys:
        needs.keys.setdefault("positive", []).extend(needs.keys.pop("favorable"))
    if not has_model and "deployment_data" in needs.keys:
        needs.keys["deployment_mix"] = needs.keys.pop("deployment_data")
    if not has_model and PROBABILITIES in needs.keys:
        needs.keys["decision_threshold"] = needs.keys[PROBABILITIES]
    return needs


def _data_lines(
    request: Request, layout: Layout, stated: Mapping[str, Any], training: Layout | None
) -> Iterator[Line]:
    data, read = path_from(request.out.parent, request.data), dict(layout.read)
    yield Setting("data", data, "the test rows", True)
    remark = "to check that the model was not trained on the test rows"
    shared = {key: read[key] for key in ("trim", "replace") if key in read}
    if request.train_data and training:
        yield Setting("train_data", path_from(request.out.parent, request.train_data), remark, True)
        own = dict(training.read)
        if "columns" in own and len(training.columns) == len(layout.columns):
            own["columns"] = list(layout.columns)
        if training.remarks or (
            "columns" in read and training.columns.keys() != layout.columns.keys()
        ):
            read["train_data"] = {**own, **shared}
    elif layout.training_sheet:
        yield Setting("train_data", data, f"{remark}; on another sheet, going by its name")
        read["train_data"] = {"sheet": layout.training_sheet, **shared}
    else:
        yield Setting("train_data", FILE, remark)
    yield from layout.remarks
    if read == stated and read:
        yield Setting("read", read, "how to read the table", True)
    elif read:
        yield Setting("read", read, "needed: all below describes the table as this reads it")


def _source_lines(
    request: Request,
    name: str | None,
    names_function: bool,
    model: Preview,
    layout: Layout,
    roles: _Roles,
    needs: Needs,
) -> Iterator[Line]:
    columns = layout.columns
    if name is None:
        yield from recorded_lines(
            columns, roles.prediction, roles.is_score, roles.has_classes, roles.detects
        )
    else:
        yield Setting("model", name, "what is assessed", True)
        is_code = names_function or bool(model.functions)
        yield from format_lines(model, is_code, columns, roles.inputs, roles.label)
    if roles.has_classes and not roles.is_score:
        meant = "positive" if roles.detects else "favorable"
        remark = f"{meant} when its probability is at least this"
        yield Setting("decision_threshold", CHOOSE, remark)
    if PROBABILITIES in needs.keys and not (model.signature and model.signature.has_probabilities):
        yield f"The outputs must be probabilities for {joined(needs.keys[PROBABILITIES])}."
    if roles.media:
        yield from media_lines(roles.media, model, request.data, request.out)


def _meaning_lines(layout: Layout, model: Preview, roles: _Roles, needs: Needs) -> Iterator[Line]:
    columns = layout.columns
    yield label_line(roles.label, roles.reason)
    if roles.has_classes:
        name, outcomes = _outcomes(layout, model, roles)
        if not roles.detects:
            yield favorable_line(name, outcomes)
        yield positive_line(name, outcomes)
    taken = [name for name in (roles.label, roles.prediction) if name]
    yield from people_lines(columns, taken, needs)
    yield from weight_lines(columns, taken, roles.inputs)
    yield reasoning_line(roles.media)
