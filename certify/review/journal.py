"""What reviewers have written: judgements and answers, kept in step with their files, and drafts.

Other processes may write to those files too.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import Lock
from typing import Generic, NamedTuple, TypeVar

from pydantic import BaseModel

from certify.auditor import store
from certify.auditor.judgements import both_notes
from certify.files import locked, read_bytes
from certify.formats.audit import ANSWERS, JUDGEMENTS, Answer, Audit, JudgedAudit, Judgement
from certify.text import folded

Line = TypeVar("Line", bound=BaseModel)


class Step(NamedTuple):
    line: int
    judgement: Judgement
    replaced: Judgement | None


class _Lines(Generic[Line]):
    def __init__(self, path: Path, kind: type[Line]) -> None:
        self.path, self._content = path, b""
        self._kind: type[Line] = kind
        self.items: list[Line] = []

    def read(self) -> None:
        """Parse the lines that were added since the last call."""
        content, known = read_bytes(self.path), self._content
        if content == known:
            return
        kept: list[Line] = self.items if known.endswith(b"\n") and content.startswith(known) else []
        added = content[len(known) if kept else 0 :]
        self.items = [*kept, *store.parse_lines(self.path, added, self._kind, len(kept))]
        self._content = content


class Journal:
    """An audit's judgements and answers, always as they were read back from the disk."""

    def __init__(self, folder: Path, audit: Audit) -> None:
        self._folder = folder
        self._judgements = _Lines(folder / JUDGEMENTS, Judgement)
        self._answers = _Lines(folder / ANSWERS, Answer)
        self.judged = JudgedAudit(audit=audit, judgements=[])
        self.refresh()

    def refresh(self) -> JudgedAudit:
        """Read what was added, and return the audit. It is the same object if nothing was."""
        self._judgements.read()
        self._answers.read()
        lines, answers = self._judgements.items, self._answers.items
        if lines is not self.judged.judgements or answers is not self.judged.answers:
            self.judged = JudgedAudit.model_construct(
                audit=self.judged.audit, judgements=lines, answers=answers
            )
        return self.judged

    @contextmanager
    def writing(self) -> Iterator[JudgedAudit]:
        """Lock the folder against other processes, and yield the audit as it is now."""
        with locked(self._folder):
            yield self.refresh()

    def append(self, item: Judgement | Answer) -> None:
        lines = self._judgements if isinstance(item, Judgement) else self._answers
        store.append(lines.path, [item])
        self.refresh()

    @property
    def revision(self) -> int:
        """How many lines of judgements there are. A page sends back the number that it saw."""
        return len(self.judged.judgements)

    def steps(self, reviewer: str, revision: int | None = None) -> list[Step]:
        """Return the reviewer's judgements that are not undone, now or as of a revision."""
        steps: list[Step] = []
        latest: dict[int, Judgement] = {}
        for line, item in enumerate(self.judged.judgements[:revision]):
            if item.reviewer == reviewer:
                if not item.undo:
                    steps.append(Step(line, item, latest.get(item.row)))
                elif steps:
                    steps.pop()
                latest[item.row] = item
        return steps

    def has_changed(self, reviewer: str, row: int, revision: int) -> bool:
        return any(
            (item.row, item.reviewer) == (row, reviewer)
            for item in self.judged.judgements[revision:]
        )


class Drafts:
    """Notes that are typed and not yet saved. They are confidential, so they stay in memory."""

    def __init__(self) -> None:
        self._lock = Lock()
        self._notes: dict[tuple[str, int], str | None] = {}
        self._counts: dict[tuple[str, int], int] = {}

    def get(self, reviewer: str, row: int) -> str | None:
        return self._notes.get((folded(reviewer), row))

    def rows(self, reviewer: str) -> list[int]:
        with self._lock:
            own = folded(reviewer)
            return [row for (name, row), note in self._notes.items() if name == own and note]

    def put(self, reviewer: str, row: int, note: str | None, tab: str, count: int) -> None:
        """A tab counts what it sends, since a request can overtake an earlier one."""
        with self._lock:
            if count > self._counts.get((tab, row), 0):
                self._counts[tab, row], self._notes[folded(reviewer), row] = count, note

    def restore(self, reviewer: str, row: int, note: str | None) -> None:
        """Keep the note of a judgement that was taken back."""
        with self._lock:
            self._notes[folded(reviewer), row] = both_notes(note, self.get(reviewer, row))

    def drop_if_saved(self, reviewer: str, row: int, note: str | None) -> None:
        """Another tab's draft of the row stays."""
        with self._lock:
            if (self.get(reviewer, row) or "").strip() in (note or ""):
                self._notes.pop((folded(reviewer), row), None)
