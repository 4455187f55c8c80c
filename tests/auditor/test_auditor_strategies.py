"""What every strategy promises: picking, saving, and the comparison on held-out cases."""

import io
import json
import tracemalloc
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import torch
from sklearn.ensemble import HistGradientBoostingClassifier

from certify.auditor.learning.boosted import DEPTH, Trees
from certify.auditor.learning.cases import Cases, Judged
from certify.auditor.learning.encoding import masked
from certify.auditor.learning.strategies import (
    STRATEGIES,
    Settings,
    compare_on_held_out,
    load,
    train,
)
from certify.errors import InputError
from tests.auditor.cases import NAN, PAPER, QUICK, picks, priced, sliced, three_cases
from tests.simulations import syntab

LEARNERS = ["agent", "paper", "network", "ranker"]
ALL = [*STRATEGIES, "paper"]


@cache
def trained(name):
    if name == "paper":
        settings = replace(PAPER, episodes=8, state="static")
        return train("agent", *sliced(120, 0), settings=settings, seed=0)
    return train(name, *sliced(120, 0), settings=QUICK, seed=0)


def in_batches(cases, size):
    for start in range(0, len(cases), size):
        rows = np.arange(start, min(start + size, len(cases)))
        yield 10 + 2 * rows, cases.take(rows)


def test_syntab_has_the_papers_accuracy_and_random_row():
    accuracy, errors, level2_only = syntab.expected(range(3))
    assert accuracy == pytest.approx(0.86, abs=0.01)
    assert (errors, level2_only) == pytest.approx((11.4, 3.5), abs=0.8)


@pytest.mark.parametrize("name", ALL)
def test_picks_do_not_depend_on_the_batch_size_and_a_larger_budget_extends_them(name):
    pool = sliced(9000, 1)[0]
    whole = trained(name).pick(in_batches(pool, 9000), 30, seed=1).tolist()
    assert trained(name).pick(in_batches(pool, 77), 30, seed=1).tolist() == whole
    assert trained(name).pick(in_batches(pool, 5000), 10, seed=1).tolist() == whole[:10]
    assert len(set(whole)) == 30


@pytest.mark.parametrize("name", ALL)
def test_no_row_is_picked_twice_even_if_it_comes_twice_and_the_pool_runs_out(name):
    batch = next(in_batches(sliced(5, 1)[0], 5))
    assert sorted(trained(name).pick([batch, batch], 50, seed=0)) == [10, 12, 14, 16, 18]
    assert len(trained(name).pick([], 50, seed=0)) == 0


def test_the_agent_picks_from_a_million_rows_in_the_memory_of_a_few_thousand():
    block, picker = sliced(10_000, 1)[0], trained("agent")
    pool = ((np.arange(start, start + 10_000), block) for start in range(0, 10**6, 10_000))
    tracemalloc.start()
    chosen = picker.pick(pool, 50, seed=0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(set(chosen)) == 50
    assert peak < 8 * 10**6  # Less than one number for each row.


def test_random_picks_every_row_equally_often():
    picker, batch = train("random", None, None, seed=0), (np.arange(10), sliced(10, 0)[0])
    counts = np.bincount(np.concatenate([picker.pick([batch], 3, seed=s) for s in range(500)]))
    assert counts == pytest.approx([150] * 10, abs=4 * (500 * 0.3 * 0.7) ** 0.5)


def test_least_confidence_goes_by_the_probability_of_the_class_decided():
    picker = train("least-confidence", None, None, seed=0)
    assert picks(picker, three_cases()).tolist() == [2, 1, 0]
    assert picker.risk(three_cases()) == pytest.approx([0.2, 0.4, 0.7])


def test_gradient_length_matches_torchs_gradients():
    cases, expected = three_cases(), []
    for p, features in zip(cases.outputs, masked(cases), strict=True):
        weights = torch.zeros(2, 3, dtype=torch.float64, requires_grad=True)
        logits = torch.tensor(np.log(p)) + weights @ torch.tensor([*features, 1])
        losses = -logits.log_softmax(0)
        gradients = [torch.autograd.grad(loss, weights, retain_graph=True)[0] for loss in losses]
        expected.append(p @ [gradient.norm().item() for gradient in gradients])
    assert trained("gradient-length").scores(cases, "cpu") == pytest.approx(expected)


def test_stored_trees_predict_what_scikit_learn_does():
    cases, judged = sliced(500, 0)
    inputs = cases.features.round(1).astype(np.float32)
    booster = HistGradientBoostingClassifier(max_depth=DEPTH, max_iter=20, random_state=0)
    expected = booster.fit(inputs, judged.level1).predict_proba(inputs)[:, 1]
    assert Trees.of(booster).probabilities(inputs) == pytest.approx(expected)


@pytest.mark.parametrize("name", ALL)
def test_a_picker_survives_json_and_npz_without_pickle(name):
    header, arrays = trained(name).save()
    file = io.BytesIO()
    np.savez(file, **arrays)
    stored = np.load(io.BytesIO(file.getvalue()), allow_pickle=False)
    loaded, pool = load(json.loads(json.dumps(header)), stored), sliced(300, 1)[0]
    assert picks(loaded, pool).tolist() == picks(trained(name), pool).tolist()
    risk = loaded.risk(pool)
    assert risk.tolist() == trained(name).risk(pool).tolist()
    assert ((risk > 0) & (risk < 1)).all()


@pytest.mark.parametrize("name", LEARNERS)
def test_any_damaged_array_is_refused(name):
    header, arrays = trained(name).save()
    for key, values in arrays.items():
        damaged = [None, values[None], values.astype(object), values.astype(str)]
        if values.size:
            damaged += [values[1:], values * NAN if values.dtype.kind == "f" else values + 1000]
        for wrong in damaged:
            with pytest.raises(ValueError, match=r"malformed|not fit|not exist|levels"):
                load(header, arrays | {key: wrong})


def test_a_damaged_header_is_refused():
    header, arrays = trained("agent").save()
    changes = [{"budget": "50"}, {"state": "x"}, {"unmasked": False}, {"estimator": 1}, {"x": 1}]
    for wrong in (
        [],
        header | {"format": 2},
        header | {"strategy": ["agent"]},
        header | {"settings": None},
        *(header | {"settings": header["settings"] | change} for change in changes),
    ):
        with pytest.raises(ValueError, match=r"format|strategy|settings|must be"):
            load(wrong, arrays)


@pytest.mark.parametrize("name", ["agent", "network", "ranker"])
@pytest.mark.parametrize("level1", [[1], [0, 1], [0] * 12])
def test_a_handful_of_judged_cases_is_enough_to_train(name, level1):
    unknown = np.full(len(level1), NAN)
    cases = sliced(len(level1), 0)[0]
    picker = train(name, cases, Judged(level1, unknown, unknown), settings=QUICK, seed=0)
    pool = sliced(50, 1)[0]
    assert np.isfinite(picker.risk(pool)).all()
    assert len(set(picks(picker, pool))) == 20


@pytest.mark.parametrize("name", ["least-confidence", "gradient-length"])
def test_strategies_that_need_probabilities_refuse_a_regression(name):
    cases, judged = priced(20, 0)
    with pytest.raises(InputError, match="a regression has none"):
        train(name, cases, judged, seed=0)
    with pytest.raises(InputError, match="a regression has none"):
        picks(train(name, None, None, seed=0), cases)


def test_misuse_is_explained():
    cases, unknown = three_cases(), [NAN] * 3
    for call, message in [
        (lambda: train("best", None, None, seed=0), "no strategy"),
        (lambda: train("agent", None, None, seed=0), "Train it first"),
        (lambda: train("agent", cases, Judged(unknown, unknown, unknown), seed=0), "No case"),
        (lambda: picks(trained("agent"), cases), "3 features, but these cases have 2 and 2"),
        (lambda: picks(trained("random"), cases, 0), "at least 1"),
        (lambda: Cases([[NAN, NAN]], [0], [[1]], [[1]]), "outputs that are blank"),
        (lambda: Settings(budget=0), "budget must be"),
    ]:
        with pytest.raises(InputError, match=message):
            call()


def test_the_comparison_holds_out_30_percent_and_covers_what_applies():
    result = compare_on_held_out(*priced(200, 0), settings=replace(QUICK, budget=50), seed=0)
    assert (result.held_out, result.budget) == (60, 15)
    assert set(result.found) == {"agent", "random", "network", "ranker"}
    assert result.found["random"].errors < result.found["agent"].errors <= result.budget


def test_too_few_judged_cases_give_a_reason_and_no_comparison():
    result = compare_on_held_out(*sliced(12, 0), seed=0)
    assert not result.found
    assert "There are 12" in result.why_not
