"""The candidates of a comparison, and the work on them that gives its result."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from certify.errors import DoesNotFit, InputError
from certify.evidence.comparator import Arena, Candidate
from certify.evidence.independence import draw_units
from certify.evidence.plan import make_plan
from certify.evidence.software import software
from certify.formats.base import now
from certify.formats.comparison import Comparison, Elimination, Example, Step, Thompson
from certify.formats.scheme import Requirement, ResolvedScheme
from certify.inputs.explanations import Background
from certify.inputs.extracts import Extract
from certify.stats.arrays import Ints, Mask
from certify.workflows import holdout, racing, standings
from certify.workflows.exhibits import exhibits
from certify.workflows.locating import Located
from certify.workflows.measuring import Options
from certify.workflows.messages import naming
from certify.workflows.targets import Opened, open_target

STANDING_ROWS = 20_000


class Field:
    """The candidates, opened on one table, and the rows that they may be compared on."""

    def __init__(
        self,
        located: Mapping[str, Located],
        scheme: ResolvedScheme,
        chosen: Requirement,
        share: float,
        options: Options,
    ) -> None:
        self._located, self._scheme, self._options = located, scheme, options
        self._own = standings.only(scheme, [chosen])
        self._rest = standings.only(
            scheme, [item for item in scheme.requirements if item is not chosen]
        )
        self.opened: dict[str, Opened] = {}
        for name, item in located.items():
            shared = {"data": next(iter(self.opened.values())).table} if self.opened else {}
            with naming(name):
                self.opened[name] = open_target(
                    replace(item, sources={**item.sources, **shared}),
                    trust_model_code=options.trust_model_code,
                )
        first = next(iter(self.opened.values()))
        if len({item.layout.outcomes.task for item in self.opened.values()}) > 1:
            raise InputError(
                "The models mix classifiers and regressors. Compare one kind at a time."
            )
        self.first, self.table, self._layout = first, first.table, first.layout
        self._order, self.aside = holdout.split(
            draw_units(first.layout, first.table, options.seed), share, options.seed
        )

    def _among(self, rows: Ints) -> Mask:
        return np.isin(np.arange(self._layout.rows), rows)

    def _candidate(self, name: str) -> Candidate:
        opened, pool = self.opened[name], self._among(self._order)
        plan, scoring = make_plan(self._own, opened.subject, pool, self._options.seed)
        (result,) = scoring.values()
        if result.problem:
            raise DoesNotFit(f"{name} cannot be compared on this requirement. {result.problem}")
        if plan.background:  # Explanations must not rest on the rows set aside either.
            layout = replace(opened.layout, rows=len(self._order))
            background = Background(layout, Extract(self.table, pool), self._options.seed)
            plan = replace(plan, background=background)
        return Candidate(opened.model, plan.unsampled(), notes=result.notes)

    def _with_values(self, example: Example) -> Example:
        opened, row = list(self.opened.values())[example.arm], example.row
        shown: dict[str, object] = {"values": opened.values_of([row])[row]}
        if opened.model and opened.layout.media:
            rows = self.table.pick(np.array([row]), opened.layout.needed_columns)
            shown["exhibit"] = exhibits(opened.layout, opened.model, rows, self._options.seed)[row]
        return example.model_copy(update=shown)

    def _software(self) -> dict[str, str]:
        used: dict[str, str] = {}
        for item in self.opened.values():
            used |= software(item.layout, item.model_facts.kind if item.model_facts else None)
        return used

    def compare(
        self, rule: Elimination | Thompson, simulations: int, show_values: bool
    ) -> Comparison:
        options, pool, started = (
            self._options,
            len(self._order),
            now(),
        )
        candidates = list(map(self._candidate, self.opened))
        first = next(iter(self.opened))
        doubts = standings.doubts(
            self._located[first], self.opened[first], self._among(self._order), self._own
        )
        is_void = bool(doubts) or pool < self._scheme.conditions.min_rows
        arena = Arena(self.table, self._order, candidates, options.progress)
        race = racing.run_race(rule, arena.pick, len(candidates), pool, options.seed)

        sample = Extract(self.table, self._among(self._order[:STANDING_ROWS]))
        others = standings.Standings(sample, self._rest, options)
        arms, names = [], standings.short_names(list(self.opened))
        for index, (name, opened) in enumerate(self.opened.items()):
            standing = others.of(self._located[name], opened)
            tally = int(race.successes[index]), int(race.draws[index])
            candidate = candidates[index]
            candidate.constant = arena.is_constant(index, STANDING_ROWS)
            arms.append(
                standings.describe_arm(
                    name, names[index], opened, candidate, tally, self._own, standing, is_void
                )
            )
        examples = list(filter(None, map(arena.example, range(len(arms)))))
        if show_values:
            examples = [self._with_values(item) for item in examples]
        if self._layout.media and self._layout.media.images:
            self._layout.media.images.require_unchanged()
        reliability = None
        if isinstance(rule, Thompson) and simulations:
            reliability = racing.reliability(
                rule, race, pool, simulations, options.seed, options.device
            )
        winner, requirement = (
            None if race.winner is None else arms[race.winner],
            self._own.requirements[0].id,
        )
        return Comparison(
            winner=winner.model if winner else None,
            cautions=[*doubts, *standings.cautions(winner, arms, self._own)] if winner else [],
            arms=arms,
            requirement=requirement,
            rule=rule,
            name=self._layout.target.name,
            compared_at=started,
            seed=options.seed,
            software=self._software(),
            scheme=self._scheme,
            data=self.opened[first].data_facts,
            pool=pool,
            standing_rows=min(pool, STANDING_ROWS) if self._rest.requirements else 0,
            holdout=holdout.store_holdout(self.first, self.aside, None)[0],
            reliability=reliability,
            history=[
                Step(rows=rows, draws=draws, figure=figure) for rows, draws, figure in race.history
            ],
            examples=examples,
        )
