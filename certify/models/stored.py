"""Reads and digests a model's file or folder. The bytes loaded are the bytes digested."""

import posixpath
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from certify.errors import InputError
from certify.files import digest_bytes, digest_files, read_bytes
from certify.formats.target import Target
from certify.models import mlflow_folders
from certify.models.recognition import identify, is_hugging_face, model_in
from certify.text import quoted


class NeedsTrust(InputError):
    """Loading this model could run code, and the user has not allowed that."""


class Stored(NamedTuple):
    """A model's file or folder, as it was digested."""

    source: Path
    files: dict[str, str]
    path: Path
    """The file that holds the model, or the folder of its code."""
    content: bytes
    kind: str
    description: bytes
    package: mlflow_folders.Package | None = None
    """What an MLflow folder says about the model."""


def read_stored(source: Path, target: Target) -> Stored:
    files = digest_files(source) if source.is_dir() else {}
    has_code = any(name.endswith(".py") for name in files)
    if target.function and has_code:
        return Stored(source, files, source, b"", "function", b"")
    if is_hugging_face(files):
        return Stored(source, files, source, b"", "hugging face", b"")
    name, package = model_file(source, files) if source.is_dir() else (None, None)
    path = source / name if name else source
    content = read_bytes(path)
    if files:
        files[path.relative_to(source).as_posix()] = digest_bytes(content)
    return Stored(source, files, path, content, *identify(path, content), package)


def model_file(folder: Path, files: Mapping[str, str]) -> tuple[str, mlflow_folders.Package | None]:
    """Return the name of the file that holds a folder's model, and what MLflow says about it."""
    if mlflow_folders.MLMODEL not in files:
        return model_in(folder, files), None
    package = mlflow_folders.read(folder, files)
    return package.file, package


def beside(stored: Stored, location: str) -> bytes:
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
