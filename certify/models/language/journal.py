"""The file that keeps each reply as it comes, so that an interrupted command can resume.

It lies in the user's own cache, and never beside a project: a folder that someone else supplied
could otherwise bring replies that the model never gave.
"""

import json
import os
import time
from contextlib import suppress
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict

from certify.errors import InputError
from certify.files import digest_json, file_errors
from certify.models.language.base import Completion

FOLDER_VARIABLE = "CERTIFY_JOURNALS"
KEPT_DAYS = 7
"""An assessment is dated, so it takes no older replies."""


class Entry(BaseModel):
    """One line: a finished call."""

    model_config = ConfigDict(extra="forbid")

    format: Literal[1] = 1
    time: float
    model: str
    request: str
    reply: Completion | None = None
    seconds: float | None = None
    """For a call that was timed. Its reply then has only the served model's name."""


def journal_folder() -> Path:
    cache = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(os.environ.get(FOLDER_VARIABLE) or Path(cache) / "certify" / "journals")


class Journal:
    """One command's finished calls. Only one process has it at a time."""

    def __init__(self, command: object) -> None:
        from filelock import FileLock, Timeout

        folder = journal_folder()
        self.path = folder / f"{digest_json(command)[:32]}.jsonl"
        self._lock = FileLock(self.path.with_suffix(".lock"), thread_local=False)
        with file_errors(folder, f"keep replies there (set {FOLDER_VARIABLE} to another folder)"):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            try:
                self._lock.acquire(blocking=False)
            except Timeout:
                raise InputError(
                    "The same command is already running, and this one would pay for its calls "
                    "again. Wait for it to end, or choose another --out."
                ) from None
            oldest = time.time() - KEPT_DAYS * 86400
            for other in folder.glob("[0-9a-f]" * 32 + ".jsonl"):
                with suppress(FileNotFoundError):
                    if other.stat().st_mtime < oldest:
                        other.unlink()
            self._file = open(  # noqa: SIM115
                self.path, "a+b", opener=lambda at, flags: os.open(at, flags, 0o600)
            )
            self._file.seek(0)
            *lines, torn = self._file.read().split(b"\n")
            self._file.truncate(self._file.tell() - len(torn))
        self.earlier: list[Entry] = []
        for line in lines:
            with suppress(ValueError):  # The call on a damaged line is made again.
                if (entry := Entry.model_validate(json.loads(line))).time >= oldest:
                    self.earlier.append(entry)

    def add(
        self,
        model: str,
        request: str,
        reply: Completion | None = None,
        seconds: float | None = None,
    ) -> None:
        entry = Entry(time=time.time(), model=model, request=request, reply=reply, seconds=seconds)
        with file_errors(self.path, "keep a reply there"):
            self._file.write(json.dumps(entry.model_dump()).encode() + b"\n")
            self._file.flush()

    def close(self, *, is_done: bool) -> None:
        """Once the command is done, the next one asks the model anew."""
        with suppress(OSError):  # A full disk has been reported by `add`.
            self._file.close()
        with suppress(FileNotFoundError):
            if is_done or not self.path.stat().st_size:
                self.path.unlink()
        self._lock.release()
