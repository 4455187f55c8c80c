"""Asks a language model each distinct request once, and keeps its replies.

A command opens `keeping_replies`. Every model that `kept` wraps in that block, as `open_target`
does for a target's, shares its `Replies`.
"""

import copy
import logging
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from threading import RLock
from typing import TYPE_CHECKING

import pandas as pd

from certify.files import digest_bytes, digest_json, write_file
from certify.formats.generation import Decoding
from certify.formats.runs import RESPONSES
from certify.formats.setup import ModelFacts, ServedModel
from certify.formats.target import Target
from certify.formats.target_settings import Endpoint
from certify.models.base import Model
from certify.models.language.base import (
    Completion,
    Completions,
    LanguageModel,
    Request,
    completions,
    requests_in,
)
from certify.models.language.recording import OWN, Key, Recorded, as_csv, has_seed, request_key
from certify.models.limits import ModelLost
from certify.text import quoted

if TYPE_CHECKING:
    from certify.models.language.journal import Journal

log = logging.getLogger("certify")

_PACE = {"timeout", "retries", "concurrency", "calls_per_minute"}
"""An endpoint's settings that change no reply, and that may change before a command resumes."""


@dataclass
class Needed:
    """The calls that a dry run found for one model."""

    model: "KeptModel"
    new: dict[str, Request] = field(default_factory=dict)
    timed: int = 0
    cold: set[str] = field(default_factory=set)
    """Requests that are timed. One that was sent beforehand might be served from a cache."""
    spared: set[str] = field(default_factory=set)
    """Those that an interrupted command has made."""


class Replies:
    """All the replies of one command."""

    def __init__(
        self, command: object = None, given: Mapping[str, Recorded] | None = None, asks: bool = True
    ) -> None:
        self.asks = asks
        """False in a replay, where a request without a recorded reply counts as failed."""
        self.sources: dict[str, Recorded] = {OWN: {}, **(given or {})}
        self.needed: dict[str, Needed] | None = None
        """Only during a dry run, whose replies are stand-ins."""
        self.stand_in: Callable[[str], str] = str
        """Gives the text of one of those for a request's digest."""
        self.is_announced = False
        """Whether the command has counted the calls of all its measurements."""
        self.models: dict[str, KeptModel] = {}
        self.source = OWN
        self.lock = RLock()
        self.journal: Journal | None = None
        self._command = command

    def open_journal(self) -> "Journal | None":
        if self.journal is None and self.asks and self._command is not None:
            from certify.models.language.journal import Journal

            self.journal = Journal(self._command)
        return self.journal

    def write(self, folder: Path) -> str:
        """Store the replies in a run's or an audit's folder, and return that file's digest."""
        content = as_csv(self.sources)
        write_file(folder / RESPONSES, content)
        return digest_bytes(content)

    @contextmanager
    def first_from(self, source: str) -> Iterator[None]:
        """Prefer an attached audit's replies in the block. Nothing else ever gets those."""
        before, self.source = self.source, source
        try:
            yield
        finally:
            self.source = before

    @contextmanager
    def dry_run(self, stand_in: Callable[[str], str] = str) -> Iterator[dict[str, Needed]]:
        """Make no call in the block, and collect those that it would make."""
        self.needed, self.stand_in = {}, stand_in
        try:
            yield self.needed
        finally:
            self.needed = None
            for model in self.models.values():
                model.timed.clear()


_current: ContextVar[Replies | None] = ContextVar("replies", default=None)


@contextmanager
def keeping_replies(
    *command: object, given: Mapping[str, Recorded] | None = None, asks: bool = True
) -> Iterator[Replies]:
    """Share replies in the block. If it is interrupted, the same `command` resumes it.

    `command` tells it from others, as in `keeping_replies("compare", out)`. Without one, replies
    are kept in memory only. Let the block end only after its result is stored.

    `audit draw` ends with `replies.write(folder)`. The assessment that attaches the audit, and each
    replay, then get those very replies for its requirement.
    """
    name = [str(part.resolve() if isinstance(part, Path) else part) for part in command]
    replies, is_done = Replies(name or None, given, asks), False
    token = _current.set(replies)
    try:
        yield replies
        is_done = True
    finally:
        _current.reset(token)
        if replies.journal:
            replies.journal.close(is_done=is_done)


def current_replies() -> Replies | None:
    return _current.get()


def kept(
    open_model: Callable[[], Model],
    name: str,
    decoding: Decoding,
    endpoint: Endpoint | None = None,
    identity: object = None,
    *,
    resumes: bool = True,
) -> "KeptModel":
    """Wrap a model, such as a chat judge at the URL `name`. It is opened only for a call.

    `identity` holds whatever else its replies depend on, besides the request.
    """
    settings = (endpoint or Endpoint()).model_dump(
        mode="json", exclude=_PACE, exclude_defaults=True
    )
    digest = digest_json([identity or name, decoding.model_dump(mode="json"), settings])
    replies = _current.get() or Replies()
    if digest not in replies.models:
        replies.models[digest] = KeptModel(name, digest, decoding, replies, resumes)
    model = copy.copy(replies.models[digest])  # It shares all but its connection.
    model.opened = cache(open_model)
    return model


def kept_for(target: Target, model: Model, facts: ModelFacts, source: object) -> "KeptModel":
    """Wrap a target's model. One in memory has no digest, so no later command gets its replies."""
    if isinstance(model, KeptModel):
        return model
    identity = [target.model if facts.is_endpoint else facts.sha256 or id(source), target.function]
    name, resumes = target.model or facts.name, facts.identity is not None
    found = kept(lambda: model, name, target.decoding, target.endpoint, identity, resumes=resumes)
    found.signature, found.is_judge = model.signature, False
    if found.was_given_seeds:  # A replay does not load the function that would tell.
        found.signature = model.signature._replace(seed=0)
    return found


class KeptModel(LanguageModel):
    """A language model behind its command's replies."""

    opened: Callable[[], Model]
    is_judge = True
    """False for a target's own model. A judge may well have the same URL."""

    def __init__(
        self, name: str, identity: str, decoding: Decoding, replies: Replies, resumes: bool
    ) -> None:
        super().__init__(decoding)
        self.name, self._identity, self._replies = name, identity, replies
        self.timed = Counter[str]()
        self._journal = replies.open_journal() if resumes else None
        lines = [e for e in (self._journal.earlier if self._journal else ()) if e.model == identity]
        names = {at: e.reply.served for at, e in enumerate(lines) if e.reply and _is_named(e.reply)}
        self._earlier_names = set(list(names.values())[-1:])
        others = [at for at, name in names.items() if name not in self._earlier_names]
        # Only the calls since the server last changed its model.
        self._earlier = {entry.request: entry for entry in lines[max(others, default=-1) + 1 :]}
        self._names: set[str | None] = set()

    @property
    def served(self) -> ServedModel | None:
        """The model that the server named in the replies so far."""
        return next((ServedModel(model_name=name) for name in self._names if name), None)

    @property
    def was_given_seeds(self) -> bool:
        keys = (key for source in self._replies.sources.values() for key in source)
        return not self._replies.asks and any(
            model == self._identity and has_seed(request) for model, request in keys
        )

    def generate(self, requests: Sequence[Request]) -> Completions:
        digests = list(map(request_key, requests))
        with self._replies.lock:
            pairs = zip(digests, requests, strict=True)
            new = {digest: item for digest, item in pairs if not self._has(digest)}
            if self._replies.needed is None:
                self.fetch(new)
            else:
                self._needed.new |= {k: v for k, v in new.items() if k not in self._earlier}
                self._needed.spared |= new.keys() & self._earlier.keys()
            found = list(map(self._reply, digests))
        yield from ((at, reply) for at, reply in enumerate(found) if reply is not None)

    def fetch(self, wanted: Mapping[str, Request], done: Callable[[], None] = lambda: None) -> None:
        """Get these replies. New calls come first, since they show which model is served now."""
        own = self._replies.sources[OWN]
        while self._replies.asks and (
            new := [k for k in wanted if self._key(k) not in own and k not in self._earlier]
        ):
            for at, reply in completions(self.opened(), [wanted[digest] for digest in new]):
                if self._journal:
                    self._journal.add(self._identity, new[at], reply)
                self._require_one_model(reply, is_new=True)
                own[self._key(new[at])] = reply
                done()
            for digest in new:
                own.setdefault(self._key(digest), None)
        for digest in wanted:
            if self._key(digest) not in own and digest in self._earlier:
                own[self._key(digest)] = self._earlier[digest].reply

    def seconds(self, frame: pd.DataFrame) -> float:
        """A timed call is made each time, even if its reply is known."""
        requests = digest_json([item.to_json() for item in requests_in(frame)])
        self.timed[requests] += 1
        digest = digest_json([requests, self.timed[requests]])
        earlier = self._earlier.get(digest)
        if self._replies.needed is not None:
            self._needed.spared |= {f"{digest} {at}" for at in range(len(frame)) if earlier}
            self._needed.cold |= set(map(request_key, requests_in(frame)))
            self._needed.timed += 0 if earlier else len(frame)
        if self._replies.needed is not None or not self._replies.asks:
            return 0.0
        if earlier and earlier.seconds is not None:
            return earlier.seconds
        took = self.opened().seconds(frame)
        served = getattr(self.opened(), "served", None)
        named = Completion("", served=served.model_name) if served else None
        if self._journal:
            self._journal.add(self._identity, digest, named, took)
        if named:
            self._require_one_model(named, is_new=True)
        return took

    @property
    def _needed(self) -> Needed:
        assert self._replies.needed is not None
        return self._replies.needed.setdefault(self._identity, Needed(self))

    def _key(self, digest: str) -> Key:
        return self._identity, digest

    def _sources(self) -> list[Recorded]:
        return [self._replies.sources.get(name, {}) for name in (self._replies.source, OWN)]

    def _has(self, digest: str) -> bool:
        return any(self._key(digest) in source for source in self._sources())

    def _reply(self, digest: str) -> Completion | None:
        for source in self._sources():
            if self._key(digest) in source:
                if (reply := source[self._key(digest)]) and self._replies.needed is None:
                    self._require_one_model(reply)
                return reply
        if self._replies.needed is None:
            return None
        # No two stand-ins are alike, so a judge's calls are not undercounted.
        stand_in = Completion(self._replies.stand_in(digest))
        return self._earlier[digest].reply if digest in self._earlier else stand_in

    def _require_one_model(self, reply: Completion, *, is_new: bool = False) -> None:
        if not _is_named(reply):
            return
        if is_new and self._earlier_names - {reply.served}:
            log.warning(
                "%s now serves %s, so the replies that were kept from before are not used.",
                self.name,
                quoted(reply.served),
            )
            self._earlier.clear()
            self._earlier_names.clear()
        self._names.add(reply.served)
        if len(self._names) > 1:
            other = next(name for name in self._names if name != reply.served)
            raise ModelLost(
                f"{self.name}: some replies are from {quoted(other)}, and others from "
                f"{quoted(reply.served)}. A result is about one model. Once the server keeps to "
                "one, give the command again, and draw any audit again."
            )


def _is_named(reply: Completion) -> bool:
    """A filter that stands before the model answers under no model's name."""
    return reply.served is not None or reply.finish != "filtered"
