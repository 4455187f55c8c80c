"""Reads the file `MLmodel` of an MLflow model folder, without MLflow.

It only says which file holds the model. That file's content decides how it is loaded, and whether
that needs the user's trust.
"""

import json
import posixpath
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from certify.errors import InputError
from certify.files import digest_bytes, read_bytes
from certify.models.base import Signature
from certify.models.names import with_names
from certify.text import cause_of, joined, listed, quoted

MLMODEL = "MLmodel"
_FLAVORS = {
    "sklearn": "pickled_model",
    "xgboost": "data",
    "lightgbm": "data",
    "catboost": "data",
    "onnx": "data",
    "pytorch": "model_data",
}
"""The flavors that can be loaded, each with the key that names its file."""
_IN_TORCH_FOLDER = ("model.pth", "model.pt2")


class Package(NamedTuple):
    file: str
    """The model's file, by its name in the folder."""
    code: str | None
    """The folder of its own modules."""
    inputs: list[str]
    """The columns of its signature, in order. There are none if that does not name them."""
    texts: frozenset[str]
    """Those of the type `string`."""

    def applied_to(self, signature: Signature) -> Signature:
        """Return the model's signature, with what only MLflow's tells."""
        if self.inputs and signature.width in (None, len(self.inputs)):
            signature = with_names(signature, self.inputs)
        return signature._replace(texts=signature.texts | self.texts)


def read(folder: Path, files: Mapping[str, str]) -> Package:
    """Return what `MLmodel` says. `files` are the digests of the folder's files."""
    path = folder / MLMODEL
    content = read_bytes(path)
    if digest_bytes(content) != files[MLMODEL]:
        raise InputError(f"{path}: the file changed while it was being read. Assess it again.")
    try:
        return _package(path, yaml.safe_load(content), files)
    except (yaml.YAMLError, AttributeError, KeyError, TypeError, ValueError) as error:
        raise InputError(
            f"{path}: this is not as MLflow writes it ({cause_of(error)}). Save the model again."
        ) from error


def _package(path: Path, description: Any, files: Mapping[str, str]) -> Package:
    flavors = description["flavors"]
    served = flavors.get("python_function", {})
    names = [name for name in _FLAVORS if name in flavors]
    # A loader of another kind may do anything with what the model gives.
    names = [name for name in names if served.get("loader_module") in (None, f"mlflow.{name}")]
    if not names:
        raise InputError(
            f"{path}: the model's flavors are {listed(flavors) or 'none'}, and certify loads only "
            f"{joined(_FLAVORS)}, as MLflow serves them itself. Serve the model and assess its "
            'URL, or add a module to the folder and name it as "function: module:name".'
        )
    flavor = flavors[names[0]]
    stated = posixpath.normpath(flavor[_FLAVORS[names[0]]])
    inside = (f"{stated}/{name}" for name in _IN_TORCH_FOLDER)
    file = next((name for name in (stated, *inside) if name in files), None)
    if file is None:
        raise InputError(
            f"{path}: the model is said to be in {quoted(stated)}, which the folder lacks. Copy "
            "the whole folder, or save the model again."
        )
    code = flavor.get("code") or served.get("code")
    code = code and posixpath.normpath(code)
    columns = json.loads((description.get("signature") or {}).get("inputs") or "[]")
    if not all(isinstance(item.get("name"), str) and item["type"] != "tensor" for item in columns):
        columns = []
    return Package(
        file,
        code if any(name.startswith(f"{code}/") for name in files) else None,
        [item["name"] for item in columns],
        frozenset(item["name"] for item in columns if item["type"] == "string"),
    )
