"""Loads a model from a file or a folder. The bytes that are loaded are the bytes digested."""

import codecs
import contextlib
import copy
import io
import logging
import posixpath
import sys
import warnings
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from certify.errors import CertifyError, InputError, SettingError
from certify.files import digest_bytes, digest_files, digest_listing, listing_changes, read_bytes
from certify.formats.setup import ModelFacts
from certify.formats.target import Target
from certify.inputs.libraries import is_torch_module, library
from certify.inputs.model_formats.skops_types import BOOSTERS, unreviewed
from certify.inputs.model_kinds import TORCH_FILES, identify, is_hugging_face, model_in
from certify.inputs.models import Model
from certify.inputs.versions import other_version, saved_versions
from certify.text import cause_of, listed, quoted

_SETTINGS = {
    "function": ("function", "torch"),
    "returns": ("function", *TORCH_FILES.values()),
    "categories": ("xgboost", "lightgbm", "xgboost wrapper", "category columns"),
    "zero_is_missing": ("xgboost", "xgboost wrapper"),
    "missing_value": ("xgboost", "xgboost wrapper"),
    "early_stopping": ("xgboost",),
}
"""The target's keys that only some kinds of model heed."""

log = logging.getLogger("certify")


class LoadedModel(NamedTuple):
    model: Model
    facts: ModelFacts
    """Without its inputs, which are known once it has met the data."""


class NeedsTrust(InputError):
    """Loading this model could run code, and the user has not allowed that."""


class _Stored(NamedTuple):
    """A model's file or folder, as it was digested."""

    source: Path
    files: dict[str, str]
    path: Path
    """The file that holds the model, or the folder of its code."""
    content: bytes
    kind: str
    description: bytes


def load_model(
    source: object, target: Target, *, trust_code: bool, device: str = "auto"
) -> LoadedModel:
    """`source` is a path, or in memory an estimator, a booster, a torch module or a function."""
    if not isinstance(source, Path):
        name = type(source).__name__
        facts = ModelFacts(name=name, kind="in memory", sha256=None, inputs=[])
        if is_torch_module(source):  # It will be frozen and moved, which the caller's must not be.
            source = copy.deepcopy(source)
        return LoadedModel(_adapt(source, "model", target, device), facts)
    stored = _read(source, target)
    try:
        with warnings.catch_warnings(record=True) as caught, contextlib.redirect_stdout(sys.stderr):
            warnings.simplefilter("always")
            model = _load(stored, target, trust_code, device)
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
        sha256=digest_listing(stored.files) if stored.files else digest_bytes(stored.content),
        files=stored.files,
        inputs=[],
        saved_with=saved_with,
    )
    return LoadedModel(model, facts)


def _saved_with(stored: _Stored) -> dict[str, str]:
    is_folder = stored.kind == "hugging face"
    content = read_bytes(stored.source / "config.json") if is_folder else stored.content
    return saved_versions(stored.kind, content)


def _read(source: Path, target: Target) -> _Stored:
    files = digest_files(source) if source.is_dir() else {}
    has_code = any(name.endswith(".py") for name in files)
    if target.function and has_code:
        return _Stored(source, files, source, b"", "function", b"")
    if is_hugging_face(files):
        return _Stored(source, files, source, b"", "hugging face", b"")
    path = source / model_in(source, files) if source.is_dir() else source
    content = read_bytes(path)
    if files:
        files[path.relative_to(source).as_posix()] = digest_bytes(content)
    return _Stored(source, files, path, content, *identify(path, content))


def _warn_of_unheeded(kind: str, name: str, target: Target) -> None:
    """No error, since a previous model or a rival of another kind shares the target."""
    for key, kinds in _SETTINGS.items():
        default = Target.model_fields[key].get_default(call_default_factory=True)
        if kind not in kinds and getattr(target, key) != default:
            log.warning("%s: the target's %s has no effect on this kind of model.", name, key)


def _load(stored: _Stored, target: Target, trust_code: bool, device: str) -> Model:
    name = str(stored.path)
    if stored.kind == "function":
        return _adapt(_load_function(stored, target, trust_code), name, target, device)
    if stored.kind == "pickle":
        return _adapt_saved(
            _load_pickle(stored.path, stored.content, trust_code), name, target, device
        )
    if stored.kind == "skops":
        model = _adapt_saved(_load_skops(stored, trust_code), name, target, device)
        if b'"lightgbm.' in stored.description:  # Its training parameters can name hosts and files.
            model.signature = model.signature._replace(can_retrain=False)
        return model
    _warn_of_unheeded(stored.kind, name, target)
    if stored.kind == "hugging face" or stored.kind in TORCH_FILES.values():
        return _load_neural(stored, target, trust_code, device)
    if stored.kind == "onnx":
        from certify.inputs.model_formats.onnx_models import OnnxModel

        return OnnxModel(stored.content, name, target, partial(_beside, stored))
    return _booster(stored.kind, stored.content, name, target)


def _load_neural(stored: _Stored, target: Target, trust_code: bool, device: str) -> Model:
    if stored.kind != "hugging face" and not trust_code:
        raise NeedsTrust(
            f"{stored.path}: loading a torch file can run any code on this machine. If you trust "
            "its source, add --trust-model-code."
        )
    from certify.inputs.neural import loading

    if stored.kind != "hugging face":
        return loading.from_file(stored.kind, stored.path, stored.content, target, device)
    model = loading.from_folder(stored.source, target, device)
    if changes := listing_changes(stored.files, digest_files(stored.source)):
        raise InputError(f"{stored.source}: it changed while it was being read ({changes}).")
    return model


def _booster(kind: str, content: bytes, name: str, target: Target) -> Model:
    from certify.inputs.model_formats.lightgbm_models import LightGBMModel
    from certify.inputs.model_formats.xgboost_models import XGBoostModel

    if kind == "lightgbm":
        return LightGBMModel(content, name, target)
    return XGBoostModel(content.removeprefix(codecs.BOM_UTF8).lstrip(), name, target)


def _adapt_saved(item: Any, name: str, target: Target, device: str) -> Model:
    if callable(item) and not hasattr(item, "predict") and not is_torch_module(item):
        raise InputError(
            f"{name}: this holds a function, whose code the file's digest would miss. Supply its "
            'source, as "model: code.py:predict".'
        )
    return _adapt(item, name, target, device)


def _adapt(item: Any, name: str, target: Target, device: str) -> Model:
    """An object in memory as a model."""
    from certify.inputs.model_formats.function_models import FunctionModel
    from certify.inputs.model_formats.sklearn_models import SklearnModel

    if type(item).__name__ == "Booster" and type(item).__module__.startswith(("xgb", "lightgbm")):
        kind = type(item).__module__.partition(".")[0]
        _warn_of_unheeded(kind, name, target)
        content = bytes(item.save_raw()) if kind == "xgboost" else item.model_to_string().encode()
        return _booster(kind, content, name, target)
    if is_torch_module(item):
        from certify.inputs.neural.loading import from_module

        _warn_of_unheeded("torch", name, target)
        return from_module(item, target, device)
    if callable(item) and not hasattr(item, "predict") and not isinstance(item, type):
        _warn_of_unheeded("function", name, target)
        return FunctionModel(item, target)
    model = SklearnModel(item, name, target)
    _warn_of_unheeded(model.kind, name, target)
    return model


def _beside(stored: _Stored, location: str) -> bytes:
    """A file that the model's own file refers to."""
    if not stored.files:
        raise InputError(
            f"{stored.path}: the model keeps weights in {quoted(location)}, which its digest "
            'would miss. Put both in a folder of their own, and write "model: FOLDER".'
        )
    start = stored.path.parent.relative_to(stored.source).as_posix()
    name = posixpath.normpath(posixpath.join(start, location))
    path = stored.source / name
    if name not in stored.files or not path.resolve().is_relative_to(stored.source.resolve()):
        raise InputError(
            f"{stored.path}: the model keeps weights in {quoted(location)}, which is no file "
            f"inside {stored.source}. Save the model again with its weights beside it."
        )
    content = read_bytes(path)
    if digest_bytes(content) != stored.files[name]:
        raise InputError(f"{path}: the file changed while it was being read. Assess it again.")
    return content


def _load_function(stored: _Stored, target: Target, trust_code: bool) -> Any:
    from certify.inputs.model_formats.model_code import Code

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


def _load_skops(stored: _Stored, trust_code: bool) -> Any:
    import skops.io

    types = skops.io.get_untrusted_types(data=stored.content)
    if not trust_code and (unknown := unreviewed(types, stored.description)):
        raise NeedsTrust(
            f"{stored.path}: the model holds {listed(unknown)}, which could run code on this "
            "machine. If you trust its source, add --trust-model-code."
        )
    for name in BOOSTERS.intersection(types):
        library(name.partition(".")[0], str(stored.path))
    return skops.io.loads(stored.content, trusted=types)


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
    if isinstance(error, ImportError) and (module := str(error.name)) in ("xgboost", "lightgbm"):
        library(module, str(path))
    return InputError(f"{path}: the model does not load ({cause_of(error)}).{advice}")
