"""Tells a model's format from its content, and loads it. The bytes loaded are the bytes digested.

skops distrusts the insides of trees, imputers and searches, so ordinary pipelines would all need
the flag. Each entry here is data or numerical code: none imports, evaluates, or touches files or
the network. `functools.partial` can only wrap a function that is itself trusted. Trees are not
checked for consistency, so a malformed file can still crash the process.

The boosters rebuild themselves from bytes, with the parsers of their own formats. Their
constructors can open files, so they pass only as saved objects, never as something to call.
"""

import codecs
import contextlib
import copy
import io
import json
import logging
import posixpath
import re
import sys
import warnings
import zipfile
from collections.abc import Collection, Iterable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from certify.errors import CertifyError, InputError, SettingError
from certify.files import (
    digest_bytes,
    digest_files,
    digest_listing,
    file_errors,
    listing_changes,
    read_bytes,
)
from certify.formats.report import ModelFacts
from certify.formats.target import Target
from certify.models.base import Model
from certify.models.libraries import is_torch_module, library, other_version, saved_versions
from certify.text import cause_of, listed, quoted

log = logging.getLogger("certify")

_SUFFIXES = (".skops", ".pkl", ".pickle", ".joblib", ".onnx", ".ubj", ".pt", ".pth", ".pt2")
_SHARED_SUFFIXES = (".json", ".txt", ".model", ".bst", ".xgb", ".lgb", ".lgbm")
TORCH_FILES = {
    "archive_format": "torch export",
    "constants.pkl": "torchscript",
    "data.pkl": "torch",
}
"""By a file that its archive holds."""
_HEAD = 4096
# Pickle's own opcode, then the compressors that joblib offers.
_PICKLE_STARTS = (
    b"\x80",
    b"\x78\x01",
    b"\x78\x5e",
    b"\x78\x9c",
    b"\x78\xda",
    b"\x1f\x8b",
    b"BZh",
    b"\xfd7zXZ",
    b"\x5d\x00",
    b"\x04\x22M\x18",
)
_NEAR_MISSES = {
    rb"version https://git-lfs": "a Git LFS pointer, not the model. Run git lfs pull",
    rb"binf": 'in an old XGBoost format. Save it with save_model("model.json")',
    rb'\{\s*"name":\s*"tree"': 'a dump of a LightGBM model. Save it with save_model("model.txt")',
    rb'booster\[0\]|\[\s*\{\s*"nodeid"': (
        'a dump of an XGBoost model. Save it with save_model("model.json")'
    ),
}


def identify(path: Path, content: bytes) -> tuple[str, bytes]:
    """Return the format, and the bytes that describe the model."""
    if path.suffix == ".py":
        return "function", b""
    if content.startswith(b"PK"):
        with contextlib.suppress(Exception), zipfile.ZipFile(io.BytesIO(content)) as archive:
            names = {name.partition("/")[2] for name in archive.namelist()}
            if kind := next((kind for name, kind in TORCH_FILES.items() if name in names), None):
                return kind, b""
            return "skops", archive.read("schema.json")
    elif content.startswith(_PICKLE_STARTS):
        return "pickle", content
    elif content.startswith(b"\x08"):
        return "onnx", b""
    elif kind := _booster_kind(content[:_HEAD]):
        return kind, b""
    for start, what in _NEAR_MISSES.items():
        if re.match(start, content):
            raise InputError(f"{path}: this is {what}.")
    raise InputError(
        f"{path}: this is damaged, or no skops, pickle or joblib file, nor one of ONNX, XGBoost, "
        'LightGBM or torch. Save a fitted pipeline with skops.io.dump(model, "model.skops").'
    )


def _booster_kind(head: bytes) -> str | None:
    head = head.removeprefix(codecs.BOM_UTF8)
    if re.match(rb"tree\r?\nversion=", head):
        return "lightgbm"
    return "xgboost" if re.match(rb'\s*\{(\s*"learner"|.{1,9}learner\{)', head, re.DOTALL) else None


def is_hugging_face(files: Collection[str]) -> bool:
    weights = any(name.endswith((".safetensors", "pytorch_model.bin")) for name in files)
    return weights and "config.json" in files


def model_in(folder: Path, files: Iterable[str]) -> str:
    """Return the one model among a folder's files."""
    files = list(files)
    names = [name for name in files if _is_model(folder / name)]
    if len(names) == 1:
        return names[0]
    holds = listed(names) if names else "no model" if files else "nothing"
    code = any(name.endswith(".py") for name in files)
    raise InputError(
        f"{folder}: the folder holds {holds}. It needs exactly one model file"
        + (', or "function: module:name" in the target.' if code else ".")
    )


def _is_model(path: Path) -> bool:
    if path.suffix.lower() not in _SHARED_SUFFIXES:
        return path.suffix.lower() in _SUFFIXES
    with file_errors(path, "read it"), path.open("rb") as stream:
        return _booster_kind(stream.read(_HEAD)) is not None


_BY_MODULE = {
    "collections": "OrderedDict",
    "functools": "partial",
    "numpy": "dtype mean median",
    "scipy._lib.array_api_compat.numpy._aliases": "asarray",
    "scipy.interpolate._bsplines": "BSpline",
    "sklearn._loss.loss": "HalfTweedieLossIdentity",
    "sklearn.calibration": "_CalibratedClassifier _SigmoidCalibration _TemperatureScaling",
    "sklearn.compose._column_transformer": "_RemainderColsList make_column_selector",
    "sklearn.ensemble._hist_gradient_boosting.binning": "_BinMapper",
    "sklearn.ensemble._hist_gradient_boosting.predictor": "TreePredictor",
    "sklearn.feature_selection._mutual_info": "mutual_info_classif mutual_info_regression",
    "sklearn.feature_selection._univariate_selection": "chi2 f_classif f_regression r_regression",
    "sklearn.gaussian_process._gpc": "_BinaryGaussianProcessClassifierLaplace",
    "sklearn.gaussian_process.kernels": (
        "ConstantKernel DotProduct Matern Product RBF RationalQuadratic Sum WhiteKernel"
    ),
    "sklearn.impute._iterative": "IterativeImputer _ImputerTriplet",
    "sklearn.metrics._classification": (
        "accuracy_score balanced_accuracy_score brier_score_loss f1_score fbeta_score log_loss "
        "matthews_corrcoef precision_score recall_score"
    ),
    "sklearn.metrics._dist_metrics": (
        "ChebyshevDistance64 EuclideanDistance64 ManhattanDistance64 MinkowskiDistance64"
    ),
    "sklearn.metrics._ranking": "average_precision_score roc_auc_score",
    "sklearn.metrics._regression": (
        "mean_absolute_error mean_squared_error r2_score root_mean_squared_error"
    ),
    "sklearn.metrics._scorer": "_CurveScorer _PassthroughScorer _Scorer",
    "sklearn.model_selection._split": (
        "GroupKFold KFold RepeatedKFold RepeatedStratifiedKFold ShuffleSplit StratifiedKFold "
        "StratifiedShuffleSplit TimeSeriesSplit"
    ),
    "sklearn.neighbors._ball_tree": "BallTree",
    "sklearn.neighbors._kd_tree": "KDTree",
    "sklearn.neural_network._stochastic_optimizers": "AdamOptimizer SGDOptimizer",
    "sklearn.tree._tree": "Tree",
    "sklearn.utils._bunch": "Bunch",
    "sklearn.utils._metadata_requests": "MetadataRequest MethodMetadataRequest",
    "sklearn.utils.validation": "check_array",
}

REVIEWED = frozenset(
    f"{module}.{name}" for module, names in _BY_MODULE.items() for name in names.split()
)

BOOSTERS = frozenset(
    {
        "lightgbm.basic.Booster",
        "lightgbm.sklearn.LGBMClassifier",
        "lightgbm.sklearn.LGBMRegressor",
        "xgboost.core.Booster",
        "xgboost.sklearn.XGBClassifier",
        "xgboost.sklearn.XGBRFClassifier",
        "xgboost.sklearn.XGBRFRegressor",
        "xgboost.sklearn.XGBRegressor",
    }
)


def unreviewed(types: Iterable[str], schema: bytes) -> list[str]:
    """Return those of a file's types that need the user's trust. `schema` is its `schema.json`."""
    objects: set[str] = set()
    otherwise: set[str] = set()

    def note(node: dict[str, Any]) -> dict[str, Any]:
        name = f"{node.get('__module__')}.{node.get('__class__')}"
        (objects if node.get("__loader__") == "ObjectNode" else otherwise).add(name)
        otherwise.add(f"{node.get('module_path')}.{node.get('function')}")
        return node

    json.loads(schema, object_hook=note)
    reviewed = REVIEWED | (BOOSTERS & objects - otherwise)
    return [name for name in types if name not in reviewed]


_SETTINGS = {
    "function": ("function", "torch"),
    "returns": ("function", *TORCH_FILES.values()),
    "categories": ("xgboost", "lightgbm", "xgboost wrapper", "category columns"),
    "zero_is_missing": ("xgboost", "xgboost wrapper"),
    "missing_value": ("xgboost", "xgboost wrapper"),
    "early_stopping": ("xgboost",),
}
"""The target's keys that only some kinds of model heed."""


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
    """Load a model from a path, or adapt an estimator, booster, torch module or function."""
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
        from certify.models.onnx_models import OnnxModel

        return OnnxModel(stored.content, name, target, partial(_beside, stored))
    return _booster(stored.kind, stored.content, name, target)


def _load_neural(stored: _Stored, target: Target, trust_code: bool, device: str) -> Model:
    if stored.kind != "hugging face" and not trust_code:
        raise NeedsTrust(
            f"{stored.path}: loading a torch file can run any code on this machine. If you trust "
            "its source, add --trust-model-code."
        )
    from certify.models.neural import loading

    if stored.kind != "hugging face":
        return loading.from_file(stored.kind, stored.path, stored.content, target, device)
    model = loading.from_folder(stored.source, target, device)
    if changes := listing_changes(stored.files, digest_files(stored.source)):
        raise InputError(f"{stored.source}: it changed while it was being read ({changes}).")
    return model


def _booster(kind: str, content: bytes, name: str, target: Target) -> Model:
    from certify.models.lightgbm_models import LightGBMModel
    from certify.models.xgboost_models import XGBoostModel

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
    from certify.models.functions import FunctionModel
    from certify.models.sklearn_models import SklearnModel

    if type(item).__name__ == "Booster" and type(item).__module__.startswith(("xgb", "lightgbm")):
        kind = type(item).__module__.partition(".")[0]
        _warn_of_unheeded(kind, name, target)
        content = bytes(item.save_raw()) if kind == "xgboost" else item.model_to_string().encode()
        return _booster(kind, content, name, target)
    if is_torch_module(item):
        from certify.models.neural.loading import from_module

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
    from certify.models.functions import Code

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
