"""Learns what a model needs from its files, without running its code."""

import ast
import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from certify.errors import InputError, SettingError
from certify.files import list_files, read_bytes
from certify.formats.documents import Document
from certify.formats.target import Target
from certify.formats.target_settings import ModalityName
from certify.models.base import Signature
from certify.models.names import UnnamedClasses
from certify.models.offsets import UnstatedOffset
from certify.models.opening import open_model
from certify.models.recognition import is_hugging_face, writes_text
from certify.models.stored import NeedsTrust

_UNOPENED = "The model can run code, so it was not opened. It needs --trust-model-code."
_USUAL_NAMES = ("predict", "score", "predict_proba")
_CONVERSATIONS = ("messages", "conversation", "chat", "prompt")


class Preview(NamedTuple):
    """What can be learned about a model without running its code."""

    signature: Signature | None = None
    unnamed_classes: int = 0
    """How many classes the target has to name."""
    asks_about_zeros: bool = False
    asks_about_offset: bool = False
    functions: tuple[str, ...] = ()
    """For code, the functions that it defines, the likeliest first."""
    remark: str = ""
    """Why the model could not be looked at."""
    modality: ModalityName | None = None
    """What it reads, if its files say so."""
    is_torch: bool = False
    """Whether it seems to be a torch module, which neither names nor prepares anything itself."""
    chat_functions: tuple[str, ...] = ()
    """Those of `functions` that take a conversation, going by their first parameter's name."""


def preview(model: Path, trust_code: bool = False) -> Preview:
    """Return what a model shows. Code and torch files show nothing more for being trusted."""
    found = _preview(model, trust_code=False)
    is_closed = found.remark == _UNOPENED and not (found.functions or found.is_torch)
    return _preview(model, trust_code=True) if is_closed and trust_code else found


def _preview(model: Path, trust_code: bool) -> Preview:
    """Load a model with placeholders for the settings that it needs."""
    if model.is_dir() and is_hugging_face(list_files(model)) and (known := _from_config(model)):
        return known
    target, found = Target(name="model", data="data", model=model.name), Preview()
    while True:
        try:
            signature = open_model(model, target, trust_code=trust_code).model.signature
            return found._replace(signature=signature)
        except UnnamedClasses as error:
            target = target.model_copy(update={"classes": list(map(str, range(error.count)))})
            found = found._replace(unnamed_classes=error.count)
        except UnstatedOffset:
            target = target.model_copy(update={"offset": False})
            found = found._replace(asks_about_offset=True)
        except InputError as error:
            if "zero_is_missing" in str(error) and not found.asks_about_zeros:
                target = target.model_copy(update={"zero_is_missing": False})
                found = found._replace(asks_about_zeros=True)
                continue
            # A pickle may have its own module beside it.
            functions = {} if "pickle" in str(error) else _functions(model)
            if functions or isinstance(error, NeedsTrust):
                return Preview(
                    functions=tuple(functions),
                    remark=_UNOPENED,
                    is_torch="torch file" in str(error),
                    chat_functions=tuple(
                        n for n, first in functions.items() if first in _CONVERSATIONS
                    ),
                )
            if isinstance(error, SettingError) or "pip install" in str(error):
                return found._replace(remark=str(error))
            raise


def _from_config(folder: Path) -> Preview | None:
    """Preview a Hugging Face model from its settings, without loading its weights."""
    config = Document.from_json(folder / "config.json").data
    if not isinstance(config, dict):
        return None
    if writes_text(config.get("architectures")):
        return Preview(modality="prompt")
    kinds: dict[str, ModalityName] = {"ForSequenceClass": "text", "ForImageClass": "image"}
    modality = next(
        (kinds[kind] for kind in kinds if kind in str(config.get("architectures"))), None
    )
    if modality is None:
        return None
    labels = config.get("id2label")
    names = list(map(str, labels.values())) if isinstance(labels, dict) else ["LABEL_0", "LABEL_1"]
    if config.get("problem_type") == "regression":
        return Preview(Signature("regression"), modality=modality)
    if len(names) == 1 and config.get("problem_type"):  # One logit, for the second of two classes.
        return Preview(Signature("classification", ["0", "1"]), 2, modality=modality)
    if len(names) == 1:
        remark = 'It has one output. Add "classes: [a, b]" for b\'s logit, or "task: regression".'
        return Preview(remark=remark, modality=modality)
    unnamed = all(re.fullmatch(r"LABEL_\d+", name) for name in names)
    return Preview(Signature("classification", names), len(names) * unnamed, modality=modality)


def _functions(model: Path) -> dict[str, str]:
    """Return each function with the name of its first parameter, the likeliest function first."""
    if model.is_dir():
        files = (name for name in list_files(model) if name.endswith(".py"))
        modules = {f"{name[:-3].replace('/', '.')}:": model / name for name in files}
    else:
        modules = {"": model} if model.suffix == ".py" else {}
    found = [(prefix, *item) for prefix, path in modules.items() for item in _defined(path)]
    found.sort(key=lambda item: (*_USUAL_NAMES, item[1]).index(item[1]))
    return {prefix.replace(".__init__:", ":") + name: first for prefix, name, first in found}


def _defined(path: Path) -> list[tuple[str, str]]:
    with suppress(SyntaxError, ValueError, RecursionError, MemoryError):
        return [
            (node.name, next((item.arg for item in node.args.args), ""))
            for node in ast.parse(read_bytes(path)).body
            if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)
            and not node.name.startswith("_")
        ]
    return []
