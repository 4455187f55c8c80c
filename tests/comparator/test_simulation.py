"""The simulations' random draws, and what makes them the same on every device."""

import numpy as np
import pytest
import torch
from scipy import stats
from torch.overrides import TorchFunctionMode

from certify.comparator import simulation
from certify.comparator.bandit import Rule
from certify.comparator.sampler import QUANTILES, Posteriors, philox
from certify.comparator.simulation import UNDECIDED, Experiments, replay_experiments

RATES = np.random.default_rng(0).uniform(0.5, 1, (12, 3))


@pytest.mark.parametrize(
    ("counter", "key", "expected"),
    [
        ([0] * 4, [0] * 2, [0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8]),
        ([2**32 - 1] * 4, [2**32 - 1] * 2, [0x408F276D, 0x41C83B0E, 0xA20BC7C6, 0x6D5451FD]),
        (
            [0x243F6A88, 0x85A308D3, 0x13198A2E, 0x03707344],
            [0xA4093822, 0x299F31D0],
            [0xD16CFE09, 0x94FDCCEB, 0x5001E420, 0x24126EA1],
        ),
    ],
)
def test_philox_gives_the_known_answers_of_random123(counter, key, expected):
    assert philox(key[0] + (key[1] << 32), *torch.tensor(counter)).tolist() == expected


@pytest.mark.parametrize("prior", [(1, 1), (1.002, 1.5), (2.7, 10**6)])
def test_each_gamma_variable_has_its_distribution_within_half_the_stated_error(prior):
    posteriors, picks = Posteriors(prior, 20_000, "cpu"), torch.arange(0, QUANTILES, 51)
    counts = torch.tensor([*range(40), 73, 102, 170, 171, 511, 512, 3000, 20_000])[:, None]
    roots = posteriors._roots(posteriors.start[:, None, None] + counts, picks.int()).double()
    found = stats.gamma.cdf(roots**3, np.add.outer(prior, counts.numpy()))
    error = np.abs(found - (picks.numpy() + 0.5) / QUANTILES).max() + 0.5 / QUANTILES
    assert error < 0.0003 / 2


def test_draws_are_beta_and_independent_between_arms_runs_steps_and_seeds():
    counts = torch.tensor([[0, 2, 20_000, 0, 40], [0, 0, 900, 300, 7]])

    def draws(seed=0, run=0, step=1):
        experiments = Experiments(np.zeros((1, 5)), 20_000, Rule(), seed, "cpu")
        places = experiments.start() + counts[..., None]
        found = experiments.samples(places, torch.tensor([run]), torch.tensor([step]), 20_000)
        return found[..., 0].T.numpy()

    for own, (a, b) in zip(draws(), (counts.T + 1).tolist(), strict=True):
        assert stats.kstest(own, stats.beta(a, b).cdf).pvalue > 1e-4
    every = np.vstack([draws(), draws(seed=1), draws(seed=2**32), draws(run=1), draws(step=2)])
    assert np.abs(np.corrcoef(every) - np.eye(len(every))).max() < 5 / np.sqrt(20_000)


@pytest.mark.parametrize(("samples", "percentile"), [(100, 95), (1, 95), (37, 50), (50, 100)])
def test_the_stopping_rule_is_the_papers(samples, percentile):
    rule, random = Rule(0, samples, percentile, 0.1), np.random.default_rng(0)
    counts, each = random.integers(0, 60, (2, 3, 500)), torch.arange(500)
    experiments = Experiments(np.zeros((500, 3)), 60, rule, 0, "cpu")
    places, expected = experiments.start() + torch.tensor(counts), []
    for run, own in enumerate(experiments.samples(places, each, each, samples).numpy().T):
        leader = np.bincount(own.argmax(axis=0)).argmax()
        wins, losses = counts[:, leader, run] + 1
        remaining = np.percentile(own.max(axis=0) / own[leader] - 1, percentile)
        expected.append(leader if remaining < 0.1 * wins / (wins + losses) else UNDECIDED)
    assert experiments.winners(places, each, each).tolist() == expected
    assert len(set(expected)) == 3 + (samples > 1)


def test_neither_the_size_of_blocks_nor_the_other_runs_change_a_result(monkeypatch):
    def results(rates):
        return np.array(replay_experiments(rates, 70, Rule(burn_in=9, remaining=0.1), 3, "cpu"))

    expected = results(RATES)
    assert len(set(expected[1])) > 5
    assert (results(RATES[:5]) == expected[:, :5]).all()
    for counters in (40, 1500):
        monkeypatch.setattr(simulation, "_THREAD_COUNTERS", counters)
        assert (results(RATES) == expected).all()


@pytest.mark.parametrize(("rows", "winner"), [(30, UNDECIDED), (31, 1)])
def test_the_first_stop_is_one_draw_after_the_burn_in(rows, winner):
    rates, rule = np.array([[0.0, 1.0]]), Rule(burn_in=30, percentile=50)
    assert np.ravel(replay_experiments(rates, rows, rule, 0, "cpu")).tolist() == [winner, rows]


class Operations(TorchFunctionMode):
    def __init__(self):
        super().__init__()
        self.all, self.on_floats = [], set()

    def __torch_function__(self, function, types, arguments=(), named=None):
        result, name = function(*arguments, **(named or {})), function.__name__.strip("_")
        self.all.append(function.__name__)
        if isinstance(result, torch.Tensor) and result.is_floating_point():
            self.on_floats.add(name)
            assert name != "div" or isinstance(arguments[1], torch.Tensor)
        return result


def test_only_exactly_rounded_arithmetic_is_used_and_few_steps_wait_for_the_device():
    with Operations() as seen:
        replay_experiments(np.full((12, 3), 0.5), 600, Rule(burn_in=100, remaining=0.001), 0, "cpu")
    copying = {"asarray", "take", "take_along_dim", "index_select", "getitem", "gather", "view"}
    assert seen.on_floats - copying == {"add", "sub", "mul", "div", "amax"}
    assert seen.all.count("scatter_add") == 600
    waiting = ["nonzero", "item", "tolist", "__bool__", "__int__", "__index__"]
    assert sum(map(seen.all.count, waiting)) == 4  # Twice in each block after the burn-in.
