"""Loads a model from a file or a folder. The bytes that are loaded are the bytes digested."""

import contextlib
import io
import re
import sys
import warnings
import zipfile
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

from certify.errors import CertifyError, InputError
from certify.files import digest_bytes, digest_files, digest_listing, read_bytes
from certify.formats.report import ModelFacts
from certify.formats.target import Target
from certify.inputs.models import Model
from certify.inputs.skops_types import REVIEWED
from certify.text import listed, shortened, visible

_SUFFIXES = (".skops", ".pkl", ".pickle", ".joblib")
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
_SAVED_WITH = re.compile(rb"_sklearn_version.{0,300}?([0-9]+\.[0-9]+(?:\.[0-9]+)?)", re.DOTALL)


class LoadedModel(NamedTuple):
    model: Model
    facts: ModelFacts
    """Without its inputs, which are known once it has met the data."""


class NeedsTrust(InputError):
    """Loading this model could run code, and the user has not allowed that."""


def load_model(source: object, target: Target, *, trust_code: bool) -> LoadedModel:
    """`source` is a path, or a fitted estimator in memory."""
    from certify.inputs.sklearn_models import SklearnModel

    if not isinstance(source, Path):
        name = type(source).__name__
        facts = ModelFacts(name=name, kind="in memory", sha256=None, inputs=[])
        return LoadedModel(SklearnModel(source, "model"), facts)
    files = digest_files(source) if source.is_dir() else {}
    path = source / _model_in(source, files) if source.is_dir() else source
    content = read_bytes(path)
    digest = digest_bytes(content)
    if files:
        files[path.relative_to(source).as_posix()] = digest
    kind, description = _identify(path, content)
    found = _SAVED_WITH.search(description)
    saved_with = {"scikit-learn": found[1].decode()} if found else {}
    try:
        with warnings.catch_warnings(record=True) as caught, contextlib.redirect_stdout(sys.stderr):
            warnings.simplefilter("always")
            load = _load_skops if kind == "skops" else _load_pickle
            model = SklearnModel(load(path, content, trust_code), str(path))
    except CertifyError:
        raise
    except (Exception, SystemExit) as error:
        raise _load_failure(path, error, saved_with.get("scikit-learn")) from error
    for warning in caught:
        if earlier := getattr(warning.message, "original_sklearn_version", None):
            saved_with = {"scikit-learn": str(earlier)}
    facts = ModelFacts(
        name=source.resolve().name,
        kind=kind,
        sha256=digest_listing(files) if files else digest,
        files=files,
        inputs=[],
        saved_with=saved_with,
    )
    return LoadedModel(model, facts)


def other_version(saved_with: str | None) -> str:
    """Advice if the model comes from another scikit-learn than the installed one, else nothing."""
    installed = version("scikit-learn")
    if saved_with in (None, installed):
        return ""
    return (
        f" It was saved with scikit-learn {saved_with}, and {installed} is installed. Install "
        f"scikit-learn=={saved_with}, or save the model again."
    )


def _model_in(folder: Path, files: dict[str, str]) -> str:
    names = [name for name in files if name.lower().endswith(_SUFFIXES)]
    if len(names) != 1:
        holds = listed(names) if names else "no model" if files else "nothing"
        raise InputError(
            f"{folder}: the folder holds {holds}. It needs exactly one file that ends in "
            f"{listed(_SUFFIXES, word='or')}."
        )
    return names[0]


def _identify(path: Path, content: bytes) -> tuple[str, bytes]:
    """The format, by content and never by name, and the bytes that describe the model."""
    if content.startswith(b"PK"):
        with contextlib.suppress(Exception), zipfile.ZipFile(io.BytesIO(content)) as archive:
            return "skops", archive.read("schema.json")
    elif content.startswith(_PICKLE_STARTS):
        return "pickle", content
    raise InputError(
        f"{path}: this is damaged, or no skops, pickle or joblib file. Save the fitted pipeline "
        'with skops.io.dump(model, "model.skops").'
    )


def _load_skops(path: Path, content: bytes, trust_code: bool) -> Any:
    import skops.io

    types = skops.io.get_untrusted_types(data=content)
    unknown = [name for name in types if name not in REVIEWED]
    if unknown and not trust_code:
        raise NeedsTrust(
            f"{path}: the model holds {listed(unknown)}, which could run code on this machine. "
            "If you trust its source, add --trust-model-code."
        )
    return skops.io.loads(content, trusted=types)


def _load_pickle(path: Path, content: bytes, trust_code: bool) -> Any:
    if not trust_code:
        raise NeedsTrust(
            f"{path}: loading a pickle or joblib file can run any code on this machine. If you "
            "trust its source, add --trust-model-code. Otherwise ask for a skops file."
        )
    import joblib

    return joblib.load(io.BytesIO(content))


def _load_failure(path: Path, error: BaseException, saved_with: str | None) -> InputError:
    advice = other_version(saved_with) or " Install what it needs, or save it again."
    cause = visible(shortened(f"{type(error).__name__}: {error}", 300))
    return InputError(f"{path}: the model does not load ({cause}).{advice}")
