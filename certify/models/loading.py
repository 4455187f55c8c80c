"""Loads a model from its file or folder, in the way that its format needs."""

import contextlib
import copy
import io
import sys
import warnings
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from certify.errors import CertifyError, InputError, SettingError
from certify.files import digest_bytes, digest_files, digest_listing, listing_changes, read_bytes
from certify.formats.generation import GENERATION
from certify.formats.setup import ModelFacts
from certify.formats.target import Target
from certify.models.adapting import adapt, adapt_saved, booster, no_language_model, warn_of_unheeded
from certify.models.base import Model
from certify.models.libraries import is_torch_module, library, other_version, saved_versions
from certify.models.recognition import TORCH_FILES
from certify.models.saved_code import SavedCode
from certify.models.skops_files import load_skops
from certify.models.stored import NeedsTrust, Stored, beside, read_stored
from certify.text import cause_of

_NAME_CLASSES = ("pickle", "skops", "torch")
"""These formats hold only the names of their classes and functions, and import them."""


class LoadedModel(NamedTuple):
    model: Model
    facts: ModelFacts
    """Without its inputs, which are known once it has met the data."""


def load_model(
    source: object, target: Target, *, trust_code: bool, device: str = "auto"
) -> LoadedModel:
    """Load a model from a path, or adapt an estimator, booster, torch module or function."""
    if not isinstance(source, Path):
        name = type(source).__name__
        facts = ModelFacts(name=name, kind="in memory", sha256=None, inputs=[])
        if is_torch_module(source):  # It will be frozen and moved, which the caller's must not be.
            source = copy.deepcopy(source)
        return LoadedModel(adapt(source, "model", target, device), facts)
    stored = read_stored(source, target)
    if target.task == GENERATION and stored.kind not in ("function", "hugging face"):
        raise no_language_model(f"a model in the format {stored.kind}")
    try:
        with warnings.catch_warnings(record=True) as caught, contextlib.redirect_stdout(sys.stderr):
            warnings.simplefilter("always")
            model, files = _load_with_code(stored, target, trust_code, device)
    except CertifyError:
        raise
    except (Exception, SystemExit) as error:
        raise _load_failure(stored.path, error, _saved_with(stored)) from error
    saved_with = _saved_with(stored)
    for warning in caught:  # A file that joblib packed with LZ4 tells only in this way.
        if earlier := getattr(warning.message, "original_sklearn_version", None):
            saved_with.setdefault("scikit-learn", str(earlier))
    facts = ModelFacts(
        name=source.resolve().name,
        kind=stored.kind,
        sha256=digest_listing(files) if files else digest_bytes(stored.content),
        files=files,
        inputs=[],
        saved_with=saved_with,
    )
    return LoadedModel(model, facts)


def _saved_with(stored: Stored) -> dict[str, str]:
    is_folder = stored.kind == "hugging face"
    content = read_bytes(stored.source / "config.json") if is_folder else stored.content
    return saved_versions(stored.kind, content)


def _load_with_code(
    stored: Stored, target: Target, trust_code: bool, device: str
) -> tuple[Model, dict[str, str]]:
    """Return the model, and the digests of all its files unless it has just one."""
    package = stored.package
    if package and package.inputs and not (target.features or target.media_columns):
        target = target.model_copy(update={"features": package.inputs})
    load, files = partial(_load, stored, target, trust_code, device), stored.files
    if trust_code and stored.kind in _NAME_CLASSES:
        folder = stored.source / package.code if package and package.code else stored.path.parent
        code = SavedCode(stored.source, folder, stored.files, digest_bytes(stored.content))
        model = code.load(load, takes_images=bool(target.image))
        files = files or code.files
    else:
        model = load()
    if package and not target.media_columns:
        model.signature = package.applied_to(model.signature)
    return model, files


def _load(stored: Stored, target: Target, trust_code: bool, device: str) -> Model:
    name = str(stored.path)
    if stored.kind == "function":
        return adapt(_load_function(stored, target, trust_code), name, target, device)
    if stored.kind == "pickle":
        return adapt_saved(
            _load_pickle(stored.path, stored.content, trust_code), name, target, device
        )
    if stored.kind == "skops":
        model = adapt_saved(load_skops(stored, trust_code), name, target, device)
        # Their training parameters can name hosts and files.
        if any(name in stored.description for name in (b'"lightgbm.', b'"catboost.')):
            model.signature = model.signature._replace(can_retrain=False)
        return model
    warn_of_unheeded(stored.kind, name, target)
    if stored.kind == "hugging face" or stored.kind in TORCH_FILES.values():
        return _load_neural(stored, target, trust_code, device)
    if stored.kind == "onnx":
        from certify.models.onnx_models import OnnxModel

        return OnnxModel(stored.content, name, target, partial(beside, stored))
    return booster(stored.kind, stored.content, name, target)


def _load_neural(stored: Stored, target: Target, trust_code: bool, device: str) -> Model:
    if stored.kind != "hugging face" and not trust_code:
        raise NeedsTrust(
            f"{stored.path}: loading a torch file can run any code on this machine. If you trust "
            "its source, add --trust-model-code."
        )
    from certify.models.neural import loading

    if stored.kind != "hugging face":
        return loading.from_file(stored.kind, stored.path, stored.content, target, device)
    if target.task == GENERATION:
        library("transformers", str(stored.source))
        from certify.models.language import huggingface

        model: Model = huggingface.from_folder(stored.source, target, device)
    else:
        model = loading.from_folder(stored.source, target, device)
    if changes := listing_changes(stored.files, digest_files(stored.source)):
        raise InputError(f"{stored.source}: it changed while it was being read ({changes}).")
    return model


def _load_function(stored: Stored, target: Target, trust_code: bool) -> Any:
    from certify.models.own_code import Code

    source, files = stored.source, stored.files
    if not target.function:
        raise SettingError(
            f'Name the function in {source}, as in "model: {source.name}:predict".', "model"
        )
    if not trust_code:
        raise NeedsTrust(
            f"{source}: a function can run any code on this machine. If you trust its source, add "
            "--trust-model-code."
        )
    digests = {source / name: digest for name, digest in files.items()}
    code = Code(source, digests or {source: digest_bytes(stored.content)})
    function = code.function(target.function, takes_images=bool(target.image))
    if files and (changes := listing_changes(files, digest_files(source))):
        raise InputError(
            f"{source}: the code changes its own folder ({changes}), so no digest can cover it. "
            "Make it write elsewhere."
        )
    return function


def _load_pickle(path: Path, content: bytes, trust_code: bool) -> Any:
    if not trust_code:
        raise NeedsTrust(
            f"{path}: loading a pickle or joblib file can run any code on this machine. If you "
            "trust its source, add --trust-model-code. Otherwise ask for a skops file."
        )
    import joblib

    return joblib.load(io.BytesIO(content))


def _load_failure(path: Path, error: BaseException, saved_with: dict[str, str]) -> InputError:
    advice = other_version(saved_with) or " Install what it needs, or save it again."
    if isinstance(error, ModuleNotFoundError) and error.name:
        if (module := error.name.partition(".")[0]) in ("xgboost", "lightgbm", "catboost"):
            library(module, str(path))
        advice += " If that module is the model's own, put it beside the model's file."
    return InputError(f"{path}: the model does not load ({cause_of(error)}).{advice}")
