"""The agent on an audit's stored cases. `audit run`, `audit next` and a review all ask it here."""

import io
import zipfile
import zlib
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

import numpy as np

from certify.auditor.case_traits import traits_of
from certify.auditor.cases import StoredCases
from certify.auditor.learning.cases import Cases
from certify.auditor.learning.policy import GROUPS
from certify.auditor.learning.sequential import DEFAULT_POLICY, Plan, SequentialAgent
from certify.auditor.learning.traits import Traits
from certify.auditor.pool import Pool
from certify.auditor.report import Errors
from certify.bounds.arrays import Floats, Ints
from certify.errors import InputError
from certify.files import read_bytes, write_file
from certify.formats.audit import AGENT, SURE, Aim, Audit, JudgedAudit, Pick, Policy, Reward
from certify.models.devices import Device, choose_device
from certify.text import joined, quoted

USUALLY_PLANNED, USUALLY_MORE = 200, 50
"""Without a plan, the agent expects so many judgements in all, and so many after a later round."""
_HOPED_ROUNDS = 3
_PEERS, _RAISED = 200, 0.1


def checked_aim(
    earlier: Aim, reward: str | None, planned: int | None, policy: str | None = None
) -> Aim:
    """Return the aim, changed by the flags that were given."""
    for flag, value, kind in (("reward", reward, Reward), ("policy", policy, Policy)):
        if value not in (None, *get_args(kind)):
            known = joined(get_args(kind), word="or")
            raise InputError(f"--{flag} is {quoted(value)}, but must be {known}.")
    if planned is not None and planned < 1:
        raise InputError(f"--planned is {planned}, but must be at least 1.")
    given = {"reward": reward, "planned": planned, "policy": policy}
    return earlier.model_copy(update={key: value for key, value in given.items() if value})


def judgements_at_start(aim: Aim, count: int, *, trained: bool) -> int:
    """Return the budget for a first round of `count`, which may well be the only one.

    So unless more is planned, a small round is not given over to checks, and a trained auditor's
    has none.
    """
    more = 0 if trained else min(_HOPED_ROUNDS * count, USUALLY_PLANNED - USUALLY_MORE)
    return aim.planned or count + more


def judgements_left(aim: Aim, taken: int, count: int) -> int:
    """Return the budget that is left, with a round of `count`, once so many rows are `taken`."""
    if aim.planned is None:
        return max(USUALLY_PLANNED - taken, count + USUALLY_MORE)
    return max(aim.planned - taken, count)


def device_for(aim: Aim, asked: str) -> Device:
    """Looking for a GPU takes seconds, and only a policy that is trained has use for one."""
    trains = (aim.policy or DEFAULT_POLICY) == "learned"
    device = choose_device(asked) if trains or asked != "auto" else "cpu"
    return device if trains else "cpu"


@dataclass(frozen=True, eq=False)
class Choice:
    """The agent's plan, with each case known by its row in the data."""

    _cases: StoredCases
    _plan: Plan

    @property
    def picks(self) -> Ints:
        return self._cases.rows[self._plan.picks]

    @property
    def explores(self) -> list[bool]:
        """For each pick, whether it was chosen for what it tells, or with nothing to go by."""
        blind = np.isnan(self._cases.risk[self._plan.picks]) & (not self._plan.slices)
        return list(map(bool, self._plan.explores | blind))

    @property
    def ranking(self) -> Ints:
        return self._cases.rows[self._plan.ranking]

    @property
    def leads(self) -> list[str]:
        """The slices in which the agent has come to expect errors."""
        return [words for words, _ in self._plan.slices]

    def slice_of(self, row: int) -> str | None:
        place = np.searchsorted(self._cases.rows, row)
        return next((words for words, inside in self._plan.slices if inside[place]), None)

    def is_like_errors(self, row: int) -> bool:
        """Return whether the judgements have raised a row above those that began at its risk."""
        place, before = np.searchsorted(self._cases.rows, row), self._cases.starting_risk
        # Rows that began lower would stay below it without any error, so they are no peers.
        higher = np.flatnonzero(before >= before[place])
        peers = higher[before[higher] <= np.sort(before[higher])[:_PEERS][-1]]
        return bool(self._plan.risks[place] > np.median(self._plan.risks[peers]) + _RAISED)

    def plain_picks(self) -> list[Pick]:
        """Return the picks without their reasons, which need the model."""
        return self.marked([self._cases.pick(int(place)) for place in self._plan.picks])

    def marked(self, picks: list[Pick]) -> list[Pick]:
        """Return the same picks, with the checks among them marked."""
        return [
            pick.model_copy(update={"explores": explores and not self.slice_of(pick.row)})
            for pick, explores in zip(picks, self.explores, strict=True)
        ]


@dataclass(frozen=True, eq=False)
class Search:
    """The cases are in the table's order, so that no round changes the agent's pool."""

    _cases: StoredCases
    _agent: SequentialAgent

    @classmethod
    def start(
        cls,
        folder: Path,
        cases: StoredCases,
        source: Audit | Pool,
        aim: Aim,
        *,
        trained: bool,
        seed: int,
        device: str,
    ) -> "Search":
        """Take the agent that the folder holds, or make one, and store it if it has weights."""
        cases = cases.take(np.argsort(cases.rows))
        traits, risks = traits_of(cases, source), cases.starting_risk
        agent = _stored(folder / AGENT, traits, risks)
        if agent is None or agent.reward != aim.reward:
            policy = aim.policy or DEFAULT_POLICY
            agent = SequentialAgent.build(
                traits,
                risks,
                _paper_cases(cases, source) if policy == "learned" else None,
                budget=aim.planned or USUALLY_PLANNED,
                reward=aim.reward,
                policy=policy,
                trained=trained,
                seed=seed,
                device=device_for(aim, device),
            )
            if agent.policy == "learned":
                np.savez_compressed(buffer := io.BytesIO(), allow_pickle=False, **agent.arrays())
                write_file(folder / AGENT, buffer.getvalue(), replace=True)
        return cls(cases, agent)

    @classmethod
    def resume(cls, folder: Path, audit: Audit, cases: StoredCases, device: str) -> "Search":
        trained, seed = audit.auditor is not None, audit.seed
        return cls.start(folder, cases, audit, audit.aim, trained=trained, seed=seed, device=device)

    @property
    def traits(self) -> Traits:
        return self._agent.traits

    def choose(
        self,
        judged: JudgedAudit | None,
        count: int,
        *,
        left: int,
        pending: Collection[int] = (),
        allowed: Ints | None = None,
    ) -> Choice:
        """Pick rows that are neither judged nor `pending`. Errors count as in the dossier."""
        rows = list(dict.fromkeys(item.row for item in judged.standing)) if judged else []
        sure, errors = (judged.rows_called(SURE), Errors.of(judged).rows) if judged else ((), ())
        known = self._cases.rows
        plan = self._agent.next(
            np.searchsorted(known, rows),
            [float(row in errors) if row in sure else np.nan for row in rows],
            left=left,
            count=count,
            pending=np.searchsorted(known, list(pending)),
            allowed=None if allowed is None else np.isin(known, allowed),
        )
        return Choice(self._cases, plan)


def _paper_cases(cases: StoredCases, source: Audit | Pool) -> Cases:
    """Return what the folder keeps of the paper's state: predictions, confidence and reasons."""
    reasons = np.hstack([cases.looks, np.zeros((len(cases.rows), 1))])
    if not cases.attributions.empty:
        reasons = cases.attributions.fillna(0).to_numpy(dtype=float) / 100
    if source.task == "regression" if isinstance(source, Audit) else source.is_regression:
        numbers = np.array(cases.predictions, dtype=float)
        return Cases(numbers[:, None], numbers, reasons, reasons, True, is_embedded=True)
    groups = np.unique(cases.predictions, return_inverse=True)[1] % GROUPS
    count, sure = max(2, groups.max() + 1), np.nan_to_num(cases.confidence, nan=1)[:, None]
    outputs = np.where(groups[:, None] == np.arange(count), sure, (1 - sure) / (count - 1))
    return Cases(outputs, groups.astype(float), reasons, reasons, is_embedded=True)


def _stored(path: Path, traits: Traits, risks: Floats) -> SequentialAgent | None:
    if not path.exists():
        return None
    try:
        with np.lib.npyio.NpzFile(io.BytesIO(read_bytes(path)), allow_pickle=False) as arrays:
            return SequentialAgent.restore(traits, risks, dict(arrays))
    except (ValueError, EOFError, zlib.error, zipfile.BadZipFile) as error:
        raise InputError(f"{path}: this is damaged. Delete it, and it is trained again.") from error
