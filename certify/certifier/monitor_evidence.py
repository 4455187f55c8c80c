"""Ties a monitor's state to a certificate, and words what it shows about the certified model."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from certify.certifier.new_rows import reach_of
from certify.dossier.numbers import Figures
from certify.dossier.scope import short_name
from certify.errors import InputError
from certify.formats.base import day_of
from certify.formats.certificate import AnyClaim
from certify.formats.monitor import MONITOR, Monitor, SeenBatch, Watched, is_about_use
from certify.formats.registry import Issued, Product
from certify.formats.report import Finding
from certify.formats.setup import ServedModel, serves_another
from certify.formats.target import Target
from certify.monitoring import drift_summary
from certify.monitoring.certified import changed_settings
from certify.monitoring.doubts import RECENT_ROWS
from certify.monitoring.storage import read_state
from certify.signing.rules import understood_scheme
from certify.text import joined, plural, quoted

_BY_NAME = " The model was matched by name only."
_DRIFT_KEYS = {"max_drift", "drift_ignores"}


def product_of(target: Target, identity: str | None, served: ServedModel | None) -> Product:
    """Return what identifies a model in the registry."""
    if target.endpoint and target.endpoint.model and not (served and served.model_name):
        served = ServedModel(model_name=target.endpoint.model)
    return Product(name=target.name, vendor=target.vendor, identity=identity, served=served)


@dataclass(frozen=True)
class Evidence:
    """A monitor's state, and where it was read."""

    place: Path
    state: Monitor

    @classmethod
    def read(cls, place: Path) -> Self:
        return cls(place, read_state(place.parent if place.name == MONITOR else place))

    def alarm_words(self, issued: Issued) -> str:
        """Word the alarms of the certified model itself, even if another has replaced it since."""
        model = self._model(issued)
        if not model.alarms:
            raise self._nothing_stands("alarm", "--alarm", bool(self.state.alarms))
        return self._finding_words(issued, model, [self._alarms(model)])

    def fault_words(self, issued: Issued) -> str:
        """Word the alarms, drift and doubts that stand against the certified model."""
        model = self._model(issued)
        if not (faults := self._faults(model)):
            others = bool(self._faults(self.state.deployed))
            raise self._nothing_stands("alarm, drift or doubt", "--monitor", others)
        return self._finding_words(issued, model, faults)

    def clean_words(self, issued: Issued, claim: AnyClaim) -> str:
        """Word what was monitored, or raise unless it is the certified model, with no fault."""
        state, model = self.state, self.state.deployed
        tie = self._tie(issued, model)
        if tie and (claim.model or model.sha256):
            raise InputError(
                f"{self.place}: the model that it monitors is not the certified one, though it "
                "has that name. Monitor the certified model, or record a nonconformity."
            )
        own = [item for item in state.replaced if self._is_certified(issued, item)]
        if faults := [fault for item in (*own, model) for fault in self._faults(item)]:
            raise InputError(
                f"{self.place}: this is not clean, since monitoring {joined(faults)}. Record that "
                "with certify registry nonconformity. After a correction, monitor in a new --state."
            )
        if state.rows <= model.since:
            raise InputError(
                f"{self.place}: it has seen no rows of this model. Monitor some first."
            )
        if copies := [b.name for b in state.batches if b.copy_of == claim.data.sha256]:
            raise InputError(
                f"{self.place}: {quoted(copies[0])} has the certificate's own test rows, which "
                "show nothing about use. Monitor production rows in a new --state."
            )
        certified = {item.id: (item.spec, item.limit) for item in claim.scheme.requirements}
        monitored = {item.id: (item.spec, item.limit) for item in state.scheme.requirements}
        limited = [name for name, (_, limit) in certified.items() if limit]
        if others := [n for n in limited if monitored.get(n, certified[n]) != certified[n]]:
            raise InputError(
                f"{self.place}: its limits for {self._names(others)} are not the certified ones. "
                "Monitor with --certificate."
            )
        if changed := [*changed_settings(claim, state.target), *self._changed_terms(claim)]:
            raise InputError(
                f"{self.place}: it differs from what was certified in {joined(changed)}. Monitor "
                "with --certificate."
            )
        idle = {*state.unwatched, *model.untested(state.scheme)}
        specs = state.scheme.specs
        idle |= {own.id for own in state.scheme.requirements if not is_about_use(specs[own.spec])}
        untested = [quoted(name) for name in limited if name in idle or name not in monitored]
        if not self._tests_drift(claim):
            untested.insert(0, "for drift from the certified data, by the certified scheme")
        return (
            f"Monitoring under {quoted(state.scheme.title)} showed no alarm, drift or doubt in "
            f"{plural(state.rows - model.since, 'row')}, the last on "
            f"{day_of(state.batches[-1].seen_at)}."
            + f" It did not test {joined(untested)}." * bool(untested)
            + tie
        )

    def reach_words(self, fresh: Sequence[SeenBatch], earlier: Iterable[SeenBatch]) -> str:
        """Name the limits that new rows say too little of, or raise if more rows are needed.

        The state keeps the counts of recent rows only, so beyond those a gap is only named.
        """
        reach, rows = reach_of(self.state, fresh, earlier), sum(batch.rows for batch in fresh)
        unsettled = [*reach.left_open, *reach.without_rows]
        if unsettled and (not reach.ruled_out or (reach.left_open and rows < RECENT_ROWS)):
            raise InputError(
                f"{self.place}: with {plural(rows, 'new row')}, a plain breach of "
                f"{self._names(reach.left_open or unsettled)} could have gone unnoticed. Monitor "
                "more rows, with their true outcomes and groups."
            )
        idle = {*self.state.unwatched, *self.state.deployed.untested(self.state.scheme)}
        names = [name for name in unsettled if name not in idle]
        return f" The new rows were too few to test {self._names(names)}." if names else ""

    def _changed_terms(self, claim: AnyClaim) -> Iterator[str]:
        """Yield what else in the scheme could keep a certified limit from raising an alarm."""
        own, signed = self.state.scheme, understood_scheme(claim)
        if signed is None:
            yield "settings that this release does not know"
            return
        if own.confidence != signed.confidence:
            yield "confidence"
        was, now = (scheme.conditions.model_dump() for scheme in (signed, own))
        yield from (key for key in was if key not in _DRIFT_KEYS and was[key] != now[key])
        limited = {item.id: item.parameters for item in signed.requirements if item.limit}
        for item in own.requirements:
            if limited.get(item.id, item.parameters) != item.parameters:
                yield f"the parameters of {quoted(item.id)}"

    def _tests_drift(self, claim: AnyClaim) -> bool:
        tests = self.state.drift_tests
        own, signed = (s.model_dump()["conditions"] for s in (self.state.scheme, claim.scheme))
        is_alike = all(own.get(key) == signed.get(key) for key in _DRIFT_KEYS)
        return tests is not None and tests.data == claim.data.sha256 and is_alike

    def _is_certified(self, issued: Issued, model: Watched) -> bool:
        product, own = issued.product, product_of(self.state.target, model.sha256, model.served)
        return (
            model.sha256 is not None
            and model.sha256 == product.identity
            and not serves_another(own.served, product.served)
            and issued.settings in (None, model.settings)
        )

    def _model(self, issued: Issued) -> Watched:
        models = (*self.state.replaced, self.state.deployed)
        same = [own for own in models if self._is_certified(issued, own)]
        return same[-1] if same else self.state.deployed

    def _tie(self, issued: Issued, model: Watched) -> str:
        """Return a sentence if only the name ties the model to the certificate."""
        target, product = self.state.target, issued.product
        if not product_of(target, model.sha256, model.served).is_same(product):
            raise InputError(
                f"{self.place}: this monitors {quoted(target.name)}, which has neither the digest "
                f"nor the name and vendor of the certified {quoted(product.name)}. Check the id "
                "and the folder."
            )
        return "" if self._is_certified(issued, model) else _BY_NAME

    def _finding_words(self, issued: Issued, model: Watched, faults: list[str]) -> str:
        title = quoted(self.state.scheme.title)
        return f"Monitoring under {title} {'. It '.join(faults)}.{self._tie(issued, model)}"

    def _faults(self, model: Watched) -> list[str]:
        state, faults = self.state, [self._alarms(model)] if model.alarms else []
        if model is not state.deployed:
            return faults
        if state.drift:
            faults.append(f"found drift in {drift_summary.names(state.drift)}")
        if state.doubts:
            faults.append(f"left doubt about {self._names(state.doubts)}")
        return faults

    def _alarms(self, model: Watched) -> str:
        alarms = (f"{self._names([a.requirement])} (at row {a.row:,})" for a in model.alarms)
        return f"raised an alarm on {joined(alarms)}"

    def _names(self, requirements: Iterable[str]) -> str:
        scheme, unmeasured = self.state.scheme, Finding.model_construct()  # type: ignore[call-arg]
        names = {
            item.id: short_name(
                Figures(unmeasured, item, scheme.specs[item.spec], scheme.confidence)
            )
            for item in scheme.requirements
        }
        return joined(quoted(names.get(name, name)) for name in requirements)

    def _nothing_stands(self, what: str, flag: str, others_do: bool) -> InputError:
        other = " Those that stand are about the model that replaced it." * others_do
        return InputError(
            f"{self.place}: no {what} stands there against the certified model.{other} Leave out "
            f"{flag}, and give a --reason."
        )
