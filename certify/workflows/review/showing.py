"""A case as the screen shows it, with whatever explanation there is or can be had."""

import base64
from contextlib import suppress
from pathlib import Path
from typing import Literal

import numpy as np

from certify.errors import InputError
from certify.files import read_bytes
from certify.formats.audit import Judgement, Pick
from certify.formats.media import Exhibit
from certify.stats.arrays import Mask
from certify.workflows.audit import store
from certify.workflows.review import views
from certify.workflows.review.explaining import Explainer
from certify.workflows.review.shelf import Shelf


class Showcase:
    def __init__(self, folder: Path, shelf: Shelf, explainer: Explainer | None) -> None:
        self._folder, self._shelf, self._explainer = folder, shelf, explainer
        self._exhibits = store.read_exhibits(folder, shelf.audit)
        self._stored = np.zeros(len(shelf), dtype=bool)
        self._stored[: len(shelf.audit.picks)] = list(map(self._is_stored, shelf.audit.picks))

    def _is_stored(self, pick: Pick) -> bool:
        if self._shelf.audit.medium == "image":
            return self._heat_map(pick.row) is not None
        return bool(pick.reasons) or pick.row in self._exhibits

    def _heat_map(self, row: int) -> Path | None:
        """A link could lead out of the audit's folder."""
        path = self._folder.resolve() / store.heat_map_name(row)
        with suppress(OSError, RuntimeError):
            return path if path.resolve() == path and path.is_file() else None
        return None

    @property
    def showable(self) -> Mask:
        """An image that is not in the folder needs the target."""
        needs_target = self._shelf.audit.medium == "image" and self._explainer is None
        return self._stored.copy() if needs_target else np.ones(len(self._shelf), dtype=bool)

    def prepare(self, place: int, *, wait: bool = False) -> None:
        if self._explainer and not self._stored[place]:
            result = self._explainer.ask(int(self._shelf.rows[place]))
            if wait:
                result.result()

    def prepare_any(self) -> None:
        self.prepare(int(self._stored.argmin()))

    def explained(self, place: int) -> tuple[Pick, Exhibit | None, bool]:
        """With whether more is to come. The answer is always the stored one."""
        pick = self._shelf.pick(place)
        if self._stored[place] or self._explainer is None:
            return pick, self._exhibits.get(pick.row), False
        result = self._explainer.peek(pick.row)
        if result is None or not result.done():
            return pick, None, not self._explainer.problem
        found = result.result()
        if found is None or not self._same_answer(found.pick, pick):
            return pick, None, False
        grounds = {"reasons": found.pick.reasons, "breaks_rule": found.pick.breaks_rule}
        return pick.model_copy(update=grounds), found.exhibit, False

    def _same_answer(self, fresh: Pick, stored: Pick) -> bool:
        return self._shelf.audit.task == "regression" or fresh.prediction == stored.prediction

    def explained_places(self) -> list[int]:
        live = self._explainer.known() if self._explainer else []
        return [*np.flatnonzero(self._stored).tolist(), *map(self._shelf.places.__getitem__, live)]

    def picture(self, place: int) -> bytes:
        """As JPEG. It is found by its row alone, so no request can name a file."""
        row = int(self._shelf.rows[place])
        if self._shelf.audit.medium == "image":
            if self._stored[place] and (path := self._heat_map(row)):
                return read_bytes(path)
            self.prepare(place, wait=True)
            if (exhibit := self.explained(place)[1]) and exhibit.picture:
                return base64.b64decode(exhibit.picture)
        raise InputError(f"There is no picture of row {row}.")

    def case(self, place: int, said: list[Judgement], reviewer: str, *, blind: bool) -> views.Case:
        audit, cells = self._shelf.audit, self._shelf.cells(place)
        pick, exhibit, pending = self.explained(place)
        is_image, stored = audit.medium == "image", bool(self._stored[place])
        ready = bool(pick.reasons or (exhibit and exhibit.explained) or (is_image and stored))
        explanation: Literal["ready", "pending", "none"] = (
            "ready" if ready else "pending" if pending else "none"
        )
        inputs = audit.media_columns if audit.medium == "text" else []
        opinions = [
            views.Said(item.reviewer, item.judgement, item.label, item.note)
            for item in said
            if item.judgement
        ]
        mine = next((item for item in opinions if item.reviewer == reviewer), None)
        return views.Case(
            row=pick.row,
            prediction=pick.prediction,
            confidence=pick.confidence,
            values=[(name, text) for name, text in cells.items() if name not in inputs],
            texts=[(name, cells[name]) for name in inputs],
            explanation=explanation,
            reasons=pick.reasons,
            spans=exhibit.texts if exhibit else [],
            has_picture=is_image and bool(stored or pending or exhibit),
            has_heat_map=is_image and ready,
            breaks_rule=pick.breaks_rule,
            is_pick=place < len(audit.picks),
            mine=mine,
            others=[] if blind and not mine else [item for item in opinions if item is not mine],
        )
