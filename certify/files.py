"""Digests, writes that happen whole or not at all, and the files that ship with certify."""

import hashlib
import json
import os
import re
import secrets
import shutil
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from certify.errors import InputError
from certify.text import listed

StrPath = str | os.PathLike[str]

_WORKSPACE = re.compile(r"\..+\.partial-[0-9a-f]{8}")
_NEW, _EARLIER = "new", "earlier"

GIT_NAMES = (".git", ".gitattributes", ".github", ".gitignore")
"""What OpenSSF model-signing leaves out of a folder's digest, at the folder's top level only."""


def shipped(folder: str) -> Path:
    """Return `properties`, `schemes` or `templates`, in the wheel or beside the package."""
    package = Path(__file__).parent
    installed = package / "_shipped" / folder
    return installed if installed.is_dir() else package.parent / folder


def require_file(path: Path) -> None:
    if any("\ud800" <= letter <= "\udfff" for letter in str(path)):
        raise InputError(f"{path}: this name is not valid UTF-8. Rename the file or its folder.")
    if path.is_dir():
        raise InputError(f"{path}: this is a folder, but a file is needed here.")
    if not path.exists():
        raise InputError(f"{path}: no such file. Check the path.")
    if not path.is_file():
        raise InputError(f"{path}: this is not a regular file. Save its content to one.")


@contextmanager
def file_errors(path: Path, action: str) -> Iterator[None]:
    """Turn the operating system's refusals into errors that name the path."""
    try:
        yield
    except OSError as error:
        raise InputError(f"{path}: cannot {action}: {error.strerror or error}.") from error


def read_bytes(path: Path, most: int | None = None) -> bytes:
    """Return a file's content, and refuse one of more than `most` bytes."""
    with file_errors(path, "read it"):
        require_file(path)
        if most is not None and path.stat().st_size > most:
            raise InputError(
                f"{path}: a file of this kind has at most {most:,} bytes. Check the path."
            )
        return path.read_bytes()


def digest_bytes(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def digest_json(value: object) -> str:
    """Return the SHA-256 of the value as ASCII JSON with sorted keys and no spaces."""
    text = json.dumps(value, sort_keys=True, separators=(",", ":"), allow_nan=False)
    return digest_bytes(text.encode())


def digest_file(path: Path) -> str:
    with file_errors(path, "read it"):
        require_file(path)
        with path.open("rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()


def file_state(path: Path) -> tuple[int, ...]:
    """Return what the system changes whenever the file is written or replaced."""
    with file_errors(path, "read it"):
        status = path.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def without_git(digests: Mapping[str, str]) -> dict[str, str]:
    return {name: digests[name] for name in digests if name.partition("/")[0] not in GIT_NAMES}


def lists_git(digests: Mapping[str, str]) -> bool:
    """Return whether a folder's listing has any of git's files, as one of release 0.1.0 can."""
    return len(without_git(digests)) < len(digests)


def list_files(folder: Path, *, with_git: bool = False) -> list[str]:
    """Return the relative names of the files under the folder, sorted by path components."""
    names = []
    pending = [folder]
    with file_errors(folder, "read it"):
        while pending:
            for path in pending.pop().iterdir():
                if not with_git and path.name in GIT_NAMES and path.parent == folder:
                    continue
                if not path.is_dir():
                    names.append(path.relative_to(folder).parts)
                elif path.is_symlink():
                    raise InputError(f"{path}: this links to a folder. Put a copy in its place.")
                else:
                    pending.append(path)
    return ["/".join(parts) for parts in sorted(names)]


def digest_files(folder: Path, *, with_git: bool = False) -> dict[str, str]:
    """Return the digest of each file under the folder, by its relative name."""
    return {name: digest_file(folder / name) for name in list_files(folder, with_git=with_git)}


def digest_path(path: Path, *, with_git: bool = False) -> str:
    if not path.is_dir():
        return digest_file(path)
    return digest_listing(digest_files(path, with_git=with_git))


def has_digest(path: Path, digest: str | None) -> bool:
    """Return whether a stored digest is the path's. In release 0.1.0, it covered git's files."""
    if digest_path(path) == digest:
        return True
    return path.is_dir() and digest_path(path, with_git=True) == digest


def digest_listing(digests: Mapping[str, str]) -> str:
    """Return a folder's digest as OpenSSF model-signing takes it, which leaves out the names."""
    names = sorted(digests, key=lambda name: name.split("/"))
    return digest_bytes(b"".join(bytes.fromhex(digests[name]) for name in names))


def listing_changes(expected: Mapping[str, str], found: Mapping[str, str]) -> str:
    """Name the files that were changed, are missing or were added; empty if there are none."""
    kinds = {
        "changed": [name for name in expected if found.get(name, expected[name]) != expected[name]],
        "missing": [name for name in expected if name not in found],
        "added": [name for name in found if name not in expected],
    }
    return "; ".join(f"{kind}: {listed(names)}" for kind, names in kinds.items() if names)


def path_from(folder: Path, path: Path) -> str:
    """Return `path` relative to `folder`, or in full if they are on different drives."""
    place = path.absolute().parent.resolve() / path.absolute().name
    try:
        return Path(os.path.relpath(place, folder.resolve())).as_posix()
    except ValueError:
        return str(place)


def _sync(path: Path) -> None:
    if os.name == "posix":
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def require_absent(path: Path) -> None:
    if os.path.lexists(path):
        raise InputError(f"{path}: this already exists. Move it away, or name another with --out.")


def require_writable(path: Path) -> None:
    """Raise now if a file cannot be written later, after a step that cannot be undone."""
    with file_errors(path, "write it"), _workspace(path):
        pass


def write_file(path: Path, content: bytes, *, replace: bool = False, mode: int = 0o666) -> None:
    """Write a file whole. Unless `replace` is set, one that exists stays as it is."""
    with new_file(path, replace=replace, mode=mode) as stream:
        stream.write(content)


@contextmanager
def new_file(path: Path, *, replace: bool = False, mode: int = 0o666) -> Iterator[BinaryIO]:
    """Yield a hidden file that becomes `path` once the block ends without an error."""
    with file_errors(path, "write it"):
        if not replace:
            require_absent(path)
        clear_leftovers(path.parent)
        with _workspace(path) as workspace:
            partial = workspace / _NEW
            with open(partial, "xb", opener=lambda at, flags: os.open(at, flags, mode)) as stream:
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
            if replace:
                partial.replace(path)
            else:
                _place_new(partial, path)
            _sync(path.parent)


def _place_new(partial: Path, path: Path) -> None:
    try:
        path.hardlink_to(partial)  # Unlike a rename, this fails if another writer came first.
    except OSError:
        require_absent(path)
        partial.rename(path)  # The file system has no hard links.


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Wait until no other process works in the folder. A kill releases the lock by itself."""
    from filelock import FileLock

    with file_errors(folder, "write there"):
        folder.mkdir(parents=True, exist_ok=True)
        lock = FileLock(folder / ".lock")
        lock.acquire()
    try:
        clear_leftovers(folder)
        yield
    finally:
        lock.release()


@contextmanager
def new_folder(path: Path, may_replace: Callable[[Path], None] = require_absent) -> Iterator[Path]:
    """Yield a hidden folder that becomes `path` once the block ends without an error.

    If something other than an empty folder is there, `may_replace` raises unless it may go.
    """

    def occupied() -> bool:
        return place.exists() and (not place.is_dir() or any(place.iterdir()))

    place = path.resolve()
    with file_errors(path, "write there"):
        clear_leftovers(place.parent)
        if occupied():
            may_replace(path)
        if place == Path.cwd():
            raise InputError(f"{path}: this is the working folder. Name a new one with --out.")
        with _workspace(place) as workspace:
            new = workspace / _NEW
            new.mkdir()
            yield new
            for written in [*new.rglob("*"), new]:
                _sync(written)
            if occupied():
                may_replace(path)
                (workspace / _EARLIER).mkdir()
                place.rename(workspace / _EARLIER / place.name)
            elif place.exists():
                place.rmdir()
            new.rename(place)
            _sync(place.parent)


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """Yield a private temporary folder. If a kill leaves it behind, the next one clears it."""
    place = Path(tempfile.gettempdir()).resolve() / "certify"
    clear_leftovers(place.parent)
    with _workspace(place, mode=0o700) as workspace:
        (workspace / _NEW).mkdir()
        yield workspace / _NEW


@contextmanager
def _workspace(path: Path, mode: int = 0o777) -> Iterator[Path]:
    """A hidden folder beside `path`, locked for as long as this process works in it."""
    while True:
        workspace = path.with_name(f".{path.name[:40]}.partial-{secrets.token_hex(4)}")
        workspace.mkdir(mode, parents=True)
        with _claim(workspace, wait=True):
            if not workspace.exists():  # It was taken for a leftover before it could be locked.
                continue
            try:
                yield workspace
            finally:
                _discard(workspace)
            return


@contextmanager
def _claim(path: Path, *, wait: bool) -> Iterator[bool]:
    """Whether it is ours and could be locked. The system frees the lock of a killed process."""
    with ExitStack() as stack:
        try:
            import fcntl

            descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
            stack.callback(os.close, descriptor)
            fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
            claimed = os.fstat(descriptor).st_uid == os.geteuid()
        except (ImportError, OSError):
            claimed = False
        yield claimed


def _discard(workspace: Path) -> None:
    """If it was stopped halfway through a replacement, what it moved aside goes back first."""
    for earlier in (workspace / _EARLIER).glob("*") if (workspace / _NEW).exists() else ():
        place = workspace.parent / earlier.name
        if os.path.lexists(place):
            return
        earlier.rename(place)
    shutil.rmtree(workspace, ignore_errors=True)


def is_unfinished(path: Path) -> bool:
    """Return whether the path lies in the hidden folder of a write that has not finished."""
    return any(map(_WORKSPACE.fullmatch, path.resolve().parts))


def clear_leftovers(folder: Path) -> None:
    """Remove the workspaces of killed commands. Those of running ones are locked, and stay."""
    with suppress(OSError):
        for name in filter(_WORKSPACE.fullmatch, os.listdir(folder)):  # noqa: PTH208
            with suppress(OSError), _claim(folder / name, wait=False) as abandoned:
                if abandoned:
                    _discard(folder / name)
                    if (folder / name).is_file():
                        (folder / name).unlink()
