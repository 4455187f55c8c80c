"""The task of a language model: a prediction is a `Reply`, and a label is a reference answer."""

from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa

from certify.bounds.arrays import Floats, Mask
from certify.dataset.outcomes import Vocabulary
from certify.dataset.prompts import requests_for, texts_of, texts_sent
from certify.dataset.tasks import OutcomeSources, Task, register_task
from certify.formats.generation import GENERATION, REPLY_STATES
from certify.formats.setup import Outcomes
from certify.formats.tolerances import ErrorTolerance
from certify.models.base import Model, Predictions
from certify.models.language.base import Completions, LanguageModel, Request, completions
from certify.notices import Notice


class _Silent(LanguageModel):
    def generate(self, requests: Sequence[Request]) -> Completions:
        return iter(())


@register_task
class Generation(Task):
    name = GENERATION
    calls_ahead = True
    also_fits = frozenset(
        {
            *("performance/accuracy", "performance/worst-slice"),
            *("reliability/prediction-errors", "fairness/error-gap"),
        }
    )

    @classmethod
    def bind(cls, sources: OutcomeSources, notes: list[Notice]) -> Self:
        from certify.dataset.references import RecordedReplies, References

        target, table, columns = sources.target, sources.table, sources.columns
        match, choices = target.match, [columns[name] for name in target.choices]
        finish = columns[target.finish_reason] if target.finish_reason else None
        label = recorded = None
        if sources.label:
            label = References(sources.label, match=match, choices=choices).checked(table)
        if column := sources.recorded:
            recorded = RecordedReplies(
                column,
                match=match,
                choices=choices,
                finish=finish,
                prompt=columns[target.prompt] if target.prompt else None,
                system=target.system,
            ).checked(table)
            if finish is None or any(
                None in texts_of(finish, rows.cells) for rows in table.batches([finish.name])
            ):
                notes.append(Notice("finish-not-recorded"))
        outcomes = Outcomes(task=cls.name, classes=[], favorable=[])
        return cls(target, Vocabulary(outcomes, label, recorded))

    @property
    def columns(self) -> list[str]:
        return [*self.target.media_columns, *filter(None, [self.target.finish_reason])]

    def predict(self, model: Model, frame: pd.DataFrame) -> Predictions:
        from certify.dataset.replies import read_reply

        options = frame[self.target.choices].fillna("").to_numpy().tolist()
        prompts = frame[self.target.prompt].tolist()
        found = np.full(len(frame), None, dtype=object)
        for at, completion in completions(model, requests_for(self.target, frame)):
            sent = texts_sent(self.target.system, prompts[at])
            found[at] = read_reply(completion, self.target.match, options[at], sent)
        return found

    def states(self, predictions: Predictions) -> Floats:
        from certify.dataset.replies import Reply

        found = [REPLY_STATES.index(p.state) if isinstance(p, Reply) else None for p in predictions]
        return np.array(found, dtype=float)

    def answers(self, predictions: Predictions) -> list[str | None]:
        return [self.target.match and getattr(own, "answer", None) for own in predictions]

    def stand_in(self) -> Model:
        return _Silent(self.target.decoding)

    def differ(
        self, first: Predictions, second: Predictions, tolerance: ErrorTolerance | None
    ) -> Mask:
        """A reply without an answer agrees with no other."""
        return self._where(first, second, lambda a, b: a.answer is None or a.answer != b.answer)

    def is_wrong(
        self, predictions: Predictions, labels: Predictions, tolerance: ErrorTolerance | None
    ) -> Mask:
        from certify.dataset.replies import is_right

        match = self.target.match
        return self._where(predictions, labels, lambda reply, own: not is_right(reply, own, match))

    def store(self, outcomes: Predictions) -> pa.Array:
        return pa.array(list(map(str, outcomes)), pa.string(), mask=self.is_missing(outcomes))

    def _where(
        self, first: Predictions, second: Predictions, holds: Callable[[Any, Any], bool]
    ) -> Mask:
        known = ~self.is_missing(first) & ~self.is_missing(second)
        rows = zip(known, first, second, strict=True)
        return np.array([both and holds(one, other) for both, one, other in rows], dtype=bool)
