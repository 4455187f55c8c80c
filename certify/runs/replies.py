"""A stored run's replies: scored again in place of the model, or set aside to ask it anew."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import pandas as pd

from certify.dataset.targets import Located, open_target
from certify.engine.calls import has_replies, make_calls
from certify.formats import runs
from certify.formats.setup import Setup
from certify.models.base import Model, Predictions
from certify.models.language.base import Request, signature_for
from certify.models.language.keeping import KeptModel, keeping_replies
from certify.models.language.recording import OWN, Recorded, read_recording
from certify.models.limits import model_scope
from certify.models.loading import LoadedModel
from certify.models.options import RunOptions
from certify.runs.sources import other_sources
from certify.runs.stored import StoredRun


def recorded_replies(stored: StoredRun) -> dict[str, Recorded] | None:
    """Return the run's replies, or None if it asked neither a language model nor a chat judge."""
    target = stored.report.setup.target
    if not has_replies(target):
        return None
    found = read_recording(stored.path / runs.RESPONSES)
    return found if found or target.model else None


class _Unasked(Model):
    def __init__(self, setup: Setup) -> None:
        notes = (note for note in setup.notes if note.code == "modules-not-covered")
        modules = frozenset(name for note in notes for name in note.values["modules"])
        self.signature = signature_for(setup.target.decoding)._replace(uncovered_modules=modules)

    def predict(self, frame: pd.DataFrame) -> Predictions:
        raise NotImplementedError("a replay of recorded replies asks no model")


def without_model(located: Located, setup: Setup) -> Located:
    """Return the target with a stand-in for its model, which needs neither trust nor consent."""
    if (facts := setup.model) is None:
        return located
    if facts.is_endpoint:  # As when it was opened, before its first reply.
        facts = facts.model_copy(update={"sha256": None, "served": None})
    stand_in = LoadedModel(_Unasked(setup), facts)
    return replace(located, sources={**located.sources, "model": stand_in})


def serves_another_now(stored: StoredRun, located: Located, options: RunOptions) -> list[str]:
    """Return a sentence if the endpoint names another model than the one that people judged.

    A run that has only judged replies asks for no other, so one call is made for this alone.
    """
    from certify.models.language.endpoint import CONTROL

    setup = stored.report.setup
    is_chat = setup.model and setup.model.is_endpoint and setup.outcomes.are_replies
    if not (is_chat and setup.model) or (recorded_replies(stored) or {}).get(OWN):
        return []
    with model_scope(options.limits), keeping_replies() as replies:
        model = open_target(located, options).model
        assert isinstance(model, KeptModel)
        asked = [Request((CONTROL,), model.signature.seed)]
        make_calls(replies, setup.target, lambda _: list(model.generate(asked)), None)
    now = setup.model.model_copy(update={"served": model.served})
    return list(other_sources(setup, setup.model_copy(update={"model": now}), located))


@contextmanager
def asking_again(stored: StoredRun, command: str) -> Iterator[None]:
    """Keep fresh replies in the block. Of the run's, only those that people judged remain.

    They serve their own requirement alone, so no other figure can come from the run's replies.
    """
    judged = {name: own for name, own in (recorded_replies(stored) or {}).items() if name != OWN}
    with keeping_replies(command, stored.path, stored.digests, given=judged):
        yield
