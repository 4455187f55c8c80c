"""What a model's file tells about the model, and which settings it asks for. No code is run."""

import ast
import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from certify.errors import InputError, SettingError
from certify.files import list_files, read_bytes
from certify.formats.documents import Document
from certify.formats.media import Medium
from certify.formats.target import Target
from certify.inputs.model_files import NeedsTrust
from certify.inputs.model_kinds import is_hugging_face
from certify.inputs.model_names import UnnamedClasses
from certify.inputs.models import Signature
from certify.inputs.opening import open_model

_USUAL_NAMES = ("predict", "score", "predict_proba")


class Preview(NamedTuple):
    signature: Signature | None = None
    unnamed_classes: int = 0
    """How many classes the target has to name."""
    asks_about_zeros: bool = False
    functions: tuple[str, ...] = ()
    """For code, the functions that it defines, the likeliest first."""
    remark: str = ""
    """Why the model could not be looked at."""
    medium: Medium | None = None
    """What it reads, if its files say so."""
    is_torch: bool = False
    """Whether it seems to be a torch module, which neither names nor prepares anything itself."""


def preview(model: Path) -> Preview:
    """Loads it with stand-ins for whichever settings it cannot do without."""
    if model.is_dir() and is_hugging_face(list_files(model)) and (known := _from_config(model)):
        return known
    target, found = Target(name="model", data="data", model=model.name), Preview()
    while True:
        try:
            signature = open_model(model, target, trust_code=False).model.signature
            return found._replace(signature=signature)
        except UnnamedClasses as error:
            target = target.model_copy(update={"classes": list(map(str, range(error.count)))})
            found = found._replace(unnamed_classes=error.count)
        except InputError as error:
            if "zero_is_missing" in str(error) and not found.asks_about_zeros:
                target = target.model_copy(update={"zero_is_missing": False})
                found = found._replace(asks_about_zeros=True)
                continue
            functions = _functions(model)
            if functions or isinstance(error, NeedsTrust):
                remark = (
                    "The model can run code, so it was not opened. It needs --trust-model-code."
                )
                return Preview(
                    functions=functions, remark=remark, is_torch="torch file" in str(error)
                )
            if isinstance(error, SettingError) or "pip install" in str(error):
                return found._replace(remark=str(error))
            raise


def _from_config(folder: Path) -> Preview | None:
    """A Hugging Face classifier says enough in its settings, so its weights need no loading."""
    config = Document.from_json(folder / "config.json").data
    if not isinstance(config, dict):
        return None
    kinds: dict[str, Medium] = {"ForSequenceClass": "text", "ForImageClass": "image"}
    medium = next((kinds[kind] for kind in kinds if kind in str(config.get("architectures"))), None)
    if medium is None:
        return None
    labels = config.get("id2label")
    names = list(map(str, labels.values())) if isinstance(labels, dict) else ["LABEL_0", "LABEL_1"]
    if len(names) == 1 or config.get("problem_type") == "regression":
        return Preview(Signature("regression"), medium=medium)
    unnamed = all(re.fullmatch(r"LABEL_\d+", name) for name in names)
    return Preview(Signature("classification", names), len(names) * unnamed, medium=medium)


def _functions(model: Path) -> tuple[str, ...]:
    if model.is_dir():
        files = (name for name in list_files(model) if name.endswith(".py"))
        modules = {f"{name[:-3].replace('/', '.')}:": model / name for name in files}
    else:
        modules = {"": model} if model.suffix == ".py" else {}
    found = [(prefix, name) for prefix, path in modules.items() for name in _defined(path)]
    found.sort(key=lambda item: (*_USUAL_NAMES, item[1]).index(item[1]))
    return tuple(prefix.replace(".__init__:", ":") + name for prefix, name in found)


def _defined(path: Path) -> list[str]:
    with suppress(SyntaxError, ValueError, RecursionError, MemoryError):
        nodes = ast.parse(read_bytes(path)).body
        names = [node.name for node in nodes if isinstance(node, ast.FunctionDef)]
        return [name for name in names if not name.startswith("_")]
    return []
