"""The agent's parts against the paper's formulas. Needs numpy, scipy and torch alone."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.special import expit, logit

from certify.auditor.learning import agent, networks
from certify.auditor.learning.agent import Task, learn
from certify.auditor.learning.cases import Cases, Judged, judged_cases, rewards
from certify.auditor.learning.encoding import Encoding, margin, masked
from certify.auditor.learning.networks import fit_curve
from certify.auditor.learning.strategies import load, train
from certify.errors import InputError
from tests.auditor.cases import NAN, PAPER, QUICK, picks, priced, sliced, three_cases


def test_the_explanation_masks_the_features_and_no_explanation_masks_nothing():
    assert masked(three_cases()).tolist() == [[2, 2], [0, 8], [1, 1]]


def test_the_margin_is_negative_where_a_threshold_overrules_the_likeliest_class():
    assert margin(three_cases()) == pytest.approx([0.6, 0.2, -0.4])


def test_the_state_is_the_mean_of_logits_and_masked_features_for_each_predicted_class():
    cases = three_cases().take(slice(2))
    state = agent.Means(Encoding.fit(cases, PAPER)).add(cases).value()
    half = (np.log(4) + np.log(1.5)) / 4
    assert state == pytest.approx(np.array([[half, -half, 1, 5], [0, 0, 0, 0]]))


def test_the_confusion_state_uses_probabilities_where_it_has_no_label():
    settings = replace(PAPER, state="confusion", explanation=False)
    entries = agent.entries(three_cases(), settings, np.array([1, NAN, 0]))
    assert entries.tolist() == [[0, 1], [0.6, 0.4], [1, 0]]


@pytest.mark.parametrize("start_count", [0, 1])
def test_transitions_follow_the_papers_running_mean(start_count):
    rng = np.random.default_rng(0)
    groups, entries = rng.integers(3, size=9), rng.random((9, 2))
    start = rng.random((3, 2)) * start_count
    arrays = [networks.tensor(values, "cpu") for values in (groups, entries, start)]
    transitions = agent.Transitions(*arrays, start_count, torch.tensor([1.0, 0.0]))
    reached = transitions.after(torch.arange(9).expand(9, 9), torch.arange(9) + 1)
    state, seen = start.copy(), np.full(3, start_count)
    for step, group in enumerate(groups):
        state[group, 0] = (seen[group] * state[group, 0] + entries[step, 0]) / (seen[group] + 1)
        seen[group] += 1
        assert reached[step].numpy() == pytest.approx(state.ravel(), abs=1e-6)


def test_q_reaches_the_discounted_sum_of_rewards():
    """Two picks that each earn 1. The state is 0 before the first, and 1 before the second."""
    ones = torch.ones(40, 1)
    transitions = agent.Transitions(torch.zeros(40).long(), ones, torch.zeros(1, 1), 0, ones[0])
    task = Task(transitions, ones)
    settings = replace(PAPER, budget=2, episodes=128, update_every=1, target_every=32, discount=0.5)
    weights = learn(task, ones[:, 0], settings, np.random.default_rng(0), "cpu")
    q = task.q(
        networks.on_device(weights, "cpu"), torch.tensor([[0.0], [1]]), torch.tensor([[0]] * 2)
    )
    assert q[:, 0].tolist() == pytest.approx([1.5, 1], abs=0.05)


def test_the_regression_reward_is_the_error_to_the_power_2_5():
    cases = Cases(np.zeros((3, 1)), np.zeros(3), np.eye(3), np.eye(3), True)
    judged = Judged([0, 0, 1], [NAN] * 3, [0, -1, 4])
    assert rewards(cases, judged, PAPER) == pytest.approx(np.array([0, 1, 32]) / 11)
    assert rewards(cases, judged, QUICK).tolist() == [0, 0, 1]


def test_regression_bins_hold_equal_shares():
    cases, _ = priced(400, 0)
    assert np.bincount(Encoding.fit(cases, PAPER).groups(cases)).tolist() == [100] * 4


def test_an_unknown_level_counts_at_its_average_and_an_unknown_case_not_at_all():
    cases = sliced(5, 0)[0]
    wrong_class = 1 - cases.answers[3]
    judged = Judged([0, 0, 0, NAN, NAN], [1, 0, NAN, NAN, NAN], [NAN, NAN, NAN, wrong_class, NAN])
    assert rewards(*judged_cases(cases, judged), QUICK).tolist() == [1, 0, 0.5, 1]


def test_calibration_recovers_a_known_curve():
    rng = np.random.default_rng(0)
    scores = rng.standard_normal(20_000)
    wrong = rng.random(20_000) < expit(2 * scores + logit(0.2))
    assert fit_curve(scores, wrong) == pytest.approx([2, logit(0.2)], abs=0.1)


@pytest.mark.parametrize("strategy", ["agent", "ranker"])
def test_a_confidently_wrong_slice_is_found_from_partial_level_1_labels(strategy):
    cases, judged = sliced(1600, 0)
    hidden = np.arange(1600) % 2 == 0
    partial = Judged(*(np.where(hidden, NAN, v) for v in (*judged.levels.T, judged.truth)))
    pool, key = sliced(2000, 1)
    picker = train(strategy, cases, partial, settings=QUICK, seed=0)
    # Least confidence picks coin tosses, so it finds half.
    assert key.errors[picks(picker, pool, 40)].sum() >= 36
    assert picker.risk(pool).mean() == pytest.approx(key.errors.mean(), abs=0.04)


def test_level_2_errors_are_found_where_every_prediction_is_right():
    def reasoned(seed):
        cases = sliced(600, seed)[0]
        cases = replace(cases, attributions=np.random.default_rng([1, seed]).random((600, 3)))
        return cases, Judged(np.zeros(600), cases.attributions.argmax(1) == 2, cases.answers)

    pool, key = reasoned(1)
    assert key.level2_only[picks(train("agent", *reasoned(0), settings=QUICK, seed=0), pool)].all()


def test_the_default_agent_trains_no_q_network_and_loads_beside_one(monkeypatch):
    monkeypatch.delattr(agent, "learn")
    cases, judged = sliced(100, 0)
    picker = train("agent", cases, judged, settings=QUICK, seed=0)
    header, arrays = picker.save()
    assert not any(name.startswith("q.") for name in arrays)
    loaded = load(header, arrays | {"q.out.weight": np.zeros((32, 1))})
    assert loaded.risk(cases).tolist() == picker.risk(cases).tolist()


@pytest.mark.parametrize("state", ["confidence", "static"])
def test_the_papers_agent_finds_large_regression_errors(state):
    pool, key = priced(500, 1)
    picker = train("agent", *priced(400, 0), settings=replace(PAPER, state=state), seed=0)
    assert key.errors[picks(picker, pool)].sum() >= 18  # Chance would find 3.


def test_the_papers_agent_starts_from_the_learned_state_unless_told_not_to():
    cases, judged = sliced(300, 0)
    picker = train("agent", cases, judged, settings=replace(PAPER, state="confusion"), seed=0)
    learned = picks(picker, cases, 300)
    assert learned[0] == picker.scores(cases, "cpu").argmax()
    picker.settings = replace(picker.settings, learned_start=False)
    assert picks(picker, cases, 300).tolist() != learned.tolist()


@pytest.mark.parametrize("settings", [QUICK, replace(PAPER, episodes=8)], ids=["default", "paper"])
def test_without_explanation_attributions_change_nothing(settings):
    cases, judged = sliced(100, 0)
    picker = train("agent", cases, judged, settings=replace(settings, explanation=False), seed=0)
    other = replace(cases, attributions=cases.features)
    assert picks(picker, cases).tolist() == picks(picker, other).tolist()


def test_a_regression_has_no_confusion_state():
    with pytest.raises(InputError, match="needs classes"):
        train("agent", *priced(50, 0), settings=replace(PAPER, state="confusion"), seed=0)


LEARNERS = [("agent", QUICK), ("agent", replace(PAPER, episodes=8)), ("network", QUICK)]


@pytest.mark.parametrize(("strategy", "settings"), LEARNERS)
def test_only_the_given_seed_and_device_are_used(strategy, settings):
    cases, judged = sliced(100, 0)
    before = torch.get_rng_state()
    expected = train(strategy, cases, judged, settings=settings, seed=3)
    torch.set_default_device("meta")
    try:
        picker = train(strategy, cases, judged, settings=settings, seed=3, device="cpu")
        chosen, risk = picks(picker, cases), picker.risk(cases)
    finally:
        torch.set_default_device(None)
    assert chosen.tolist() == picks(expected, cases).tolist()
    assert risk.tolist() == expected.risk(cases).tolist()
    assert torch.equal(before, torch.get_rng_state())


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")
@pytest.mark.parametrize(("strategy", "settings"), LEARNERS)
def test_cuda_agrees_with_the_cpu(strategy, settings):
    cases, judged = sliced(400, 0)
    cpu = train(strategy, cases, judged, settings=settings, seed=0, device="cpu")
    assert cpu.risk(cases, device="cuda") == pytest.approx(cpu.risk(cases), abs=1e-4)
    assert len(set(picks(cpu, cases)) & set(picks(cpu, cases, device="cuda"))) >= 19
    # Rounding grows over a training, so two trainings agree only on average.
    cuda = train(strategy, cases, judged, settings=settings, seed=0, device="cuda")
    assert np.abs(cuda.risk(cases) - cpu.risk(cases)).mean() < 0.05
