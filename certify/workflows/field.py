"""The candidates of a comparison, and the work on them that gives its result."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from certify.errors import DoesNotFit, InputError
from certify.evidence.assumptions import Assumed
from certify.evidence.comparator import Arena, Candidate
from certify.evidence.independence import draw_units, rows_without_unit
from certify.evidence.plan import make_plan
from certify.evidence.software import software
from certify.evidence.verdicts import with_ways_out
from certify.formats.base import now
from certify.formats.comparison import Comparison, Elimination, Example, Step, Thompson
from certify.formats.scheme import Requirement, ResolvedScheme
from certify.inputs.explanations import Background
from certify.inputs.extracts import Extract
from certify.notices import Notice
from certify.stats.arrays import Ints, Mask
from certify.workflows import holdout, racing, standings
from certify.workflows.compared_rows import hash_rows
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

    def _entrants(
        self, candidates: Sequence[Candidate], arena: Arena, no_unit: Mask
    ) -> Iterator[standings.Entrant]:
        sample = Extract(self.table, self._among(self._order[:STANDING_ROWS]))
        others = standings.Standings(sample, self._rest, self._options)
        pool, searches = self._among(self._order), standings.Searches()
        names = standings.short_names(list(self.opened))
        for index, (model, opened) in enumerate(self.opened.items()):
            located, candidate = self._located[model], candidates[index]
            copies, notes = searches.of(located, opened, pool)
            conditions = standings.conditions_of(opened, copies, pool, no_unit, self._own)
            notices = [*opened.layout.notes, *notes, *conditions, *candidate.notes]
            yield standings.Entrant(
                model,
                names[index],
                opened,
                candidate,
                copies,
                list(map(Notice.of, notices)),
                arena.is_constant(index, STANDING_ROWS),
                others.of(located, opened),
            )

    def compare(
        self, rule: Elimination | Thompson, simulations: int, show_values: bool
    ) -> Comparison:
        options, pool, started = self._options, len(self._order), now()
        candidates = list(map(self._candidate, self.opened))
        assumed = Assumed.of(self._layout.target, self._scheme)
        no_unit = rows_without_unit(self._layout, self.table) & ("independent-rows" not in assumed)
        excused = "labels-missing-at-random" in assumed
        arena = Arena(self.table, self._order, candidates, options.progress, no_unit, excused)
        race, reasons = racing.run_race(
            rule, arena, len(candidates), pool, options.seed, self._scheme.alpha
        )
        entrants = list(self._entrants(candidates, arena, no_unit))
        arms = [
            standings.describe_arm(entrant, arena, race, index, self._own)
            for index, entrant in enumerate(entrants)
        ]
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
            cautions=standings.cautions(winner, arms, self._own) if winner else [],
            reasons=list(map(str, with_ways_out(reasons, assumed))),
            assumptions=assumed.listed(
                notice for item in entrants for notice in (*item.notices, *item.standing.notices)
            ),
            arms=arms,
            requirement=requirement,
            rule=rule,
            name=self._layout.target.name,
            compared_at=started,
            seed=options.seed,
            software=self._software(),
            scheme=self._scheme,
            data=self.first.data_facts,
            pool=pool,
            standing_rows=min(pool, STANDING_ROWS) if self._rest.requirements else 0,
            holdout=holdout.store_holdout(self.first, self.aside, None)[0],
            compared_rows=hash_rows(
                list(self.opened.values()), self._order[: max(race.rows, STANDING_ROWS)]
            ),
            reliability=reliability,
            history=[
                Step(rows=rows, draws=draws, figure=figure) for rows, draws, figure in race.history
            ],
            examples=examples,
        )
