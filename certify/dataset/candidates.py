"""Puts another model in a target's place, for a comparison or for the monitor."""

import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from certify.dataset.targets import Located, Opened, TargetSource, locate
from certify.errors import InputError
from certify.files import digest_json, digest_path
from certify.formats.documents import Document
from certify.formats.generation import GENERATION
from certify.formats.judging import Judge
from certify.formats.setup import ModelFacts, ServedModel
from certify.formats.spec import Spec
from certify.formats.target import Target
from certify.formats.target_settings import is_url
from certify.hub import is_hub_name
from certify.models.language.keeping import KeptModel
from certify.text import folded

_OWN_SETTINGS = {"function", "endpoint", "system", "decoding"}
"""What makes a language model, besides its file or its URL."""


def with_model(
    source: TargetSource, model: object, settings: Mapping[str, Any] | None = None
) -> Located:
    """Locate the target with another model in place of its own, or of its recorded outputs.

    A language model can also be `URL#NAME`, or a target file with its own settings.
    """
    given = {**(settings or {}), "model": model, "prediction": None}
    stated = {**_stated(source), **given}
    if folded(str(stated.get("task"))) == GENERATION:
        given |= _language_model(model, stated.get("endpoint")) | {"finish_reason": None}
    return _with_judges(locate(source, given), lambda judge: not judge.column)


def is_judged(spec: Spec) -> bool:
    """Return whether its score is only a judge's word, which picks no model and raises no alarm."""
    return spec.score == "flagged_by_judge"


def without_judges(located: Located) -> Located:
    """Return the target with no automatic judge, so that none is called."""
    return _with_judges(located, lambda _: False)


def _with_judges(located: Located, keeps: Callable[[Judge], bool]) -> Located:
    """A recorded word is on another model's replies. The choice of prompts always stays."""
    target = located.target

    def kept(judge: Judge) -> Judge:
        return judge if keeps(judge) else Judge(when=judge.when)

    one = target.judge and kept(target.judge)
    judges = {name: kept(judge) for name, judge in target.judges.items()}
    update = {"judge": None if one == Judge() else one, "judges": judges}
    return replace(located, target=target.model_copy(update=update))


def _stated(source: TargetSource) -> Mapping[str, Any]:
    is_file = isinstance(source, str | os.PathLike)
    data = Document.from_yaml(Path(str(source))).data if is_file else source
    return data if isinstance(data, Mapping) else {}


def _language_model(model: object, endpoint: object) -> dict[str, Any]:
    name = os.fspath(model) if isinstance(model, str | os.PathLike) else ""
    if is_url(name):
        url, _, served = name.partition("#")
        shared = endpoint if isinstance(endpoint, Mapping) else {}
        return {"model": url, "endpoint": {**shared, "model": served} if served else endpoint}
    if Path(name).suffix.lower() in (".yaml", ".yml"):
        return _from_target(Path(name))
    return {"endpoint": None}


def _from_target(path: Path) -> dict[str, Any]:
    target = Document.from_yaml(path).parse(Target)
    if target.task != GENERATION or not target.model:
        raise InputError(
            f'{path}: a candidate must be a language model that can be asked. Give it "task: '
            'generation" and a model.'
        )
    is_file = not (is_url(target.model) or is_hub_name(target.model))
    model = path.parent / Path(target.model).expanduser() if is_file else target.model
    return {key: getattr(target, key) for key in _OWN_SETTINGS} | {"model": model}


def settings_digest(target: Target) -> str | None:
    """Return a digest of what tells apart language models with one file or one URL."""
    if target.task != GENERATION:
        return None
    name = target.endpoint and target.endpoint.model
    decoding = target.decoding.model_dump(mode="json", exclude_defaults=True)
    url = target.model if is_url(target.model) else None
    return digest_json([url, name, target.function, target.system, decoding])


def model_marks(target: Target, source: object, facts: ModelFacts | None) -> list[str]:
    """Return the digests by which a checklist may name this model. It is written with the first.

    They need no model to be loaded. Recorded outputs have only their name and vendor.
    """
    own: list[object] = []
    if target.model is None:
        own = [[target.name, target.vendor]]
    elif is_url(target.model):
        own = [target.model]
    elif isinstance(source, Path):
        own = [digest_path(source)]
    elif facts and facts.sha256:  # A comparison has loaded it, perhaps with modules beside it.
        own = [facts.sha256, *facts.files.values()]
    return [digest_json([item, target.function, settings_digest(target)]) for item in own]


def served_model(opened: Opened) -> ServedModel | None:
    """Return the model that an endpoint names. A chat endpoint's is known after its first reply."""
    if isinstance(opened.model, KeptModel):
        return opened.model.served
    return opened.model_facts.served if opened.model_facts else None
