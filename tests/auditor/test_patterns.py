"""Patterns are planted, so the right words and counts are known."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import fisher_exact

from certify.auditor.learning.patterns import Pattern, _log_p_value, find_patterns
from tests.support import people


def table(rows, seed=0):
    return people(rows, seed).drop(columns="y")


def planted(words, inside, wrong):
    return Pattern(words, int((inside & wrong).sum()), int(inside.sum()))


@pytest.mark.parametrize("rows", [1000, 50_000])
def test_two_planted_slices_are_found_once_each_with_round_cuts(rows):
    data, noise = table(rows), np.random.default_rng(1).random(rows)
    first, second = (data.age > 60) & (data.city == "B"), (data.x <= -1) & (data.sex == "Male")
    wrong = noise < np.where(first | second, 0.85, 0.05)
    found = find_patterns(data, wrong)
    assert set(found) == {
        planted("city is B and age over 60", first, wrong),
        planted("x up to -1 and sex is Male", second, wrong),
    }
    assert find_patterns(data, wrong, most=1) == found[:1]


def test_twenty_rows_can_show_a_clear_pattern():
    data = table(20).assign(city=["A"] * 8 + ["B", "C"] * 6)
    assert list(map(str, find_patterns(data, data.city == "A"))) == ["city is A: 8 of 8 wrong"]


@pytest.mark.parametrize("rows", [20, 50, 1000])
def test_errors_spread_at_random_seldom_give_a_pattern(rows):
    data, random = table(rows), np.random.default_rng(2)
    assert sum(bool(find_patterns(data, random.random(rows) < 0.3)) for _ in range(60)) <= 3


@pytest.mark.parametrize(
    ("inside", "outside", "words"),
    [
        ([np.nan], [1.5, 2.5, 7], "c is blank"),
        ([None, " "], ["a", "b"], "c is blank"),
        (["NA"], ["a", "b", None], "c is NA"),
        ([True], [False], "c is True"),
        ([1], [0], "c is 1"),
        (["01234"], ["00100", "99999"], "c is 01234"),
        (["2020", "2021"], ["2017", "2018", "2019"], "c over 2019"),
        ([np.inf, 9], [1, 2, 3], "c over 3"),
        (["a\nb"], [1, [2], 2.5], "c is a\\nb"),
    ],
)
def test_every_kind_of_column_reads_plainly(inside, outside, words):
    values = (inside * 30)[:30] + (outside * 70)[:70]
    data = pd.DataFrame({"id": np.random.default_rng(0).permutation(100), "c": values, "no": None})
    assert find_patterns(data, np.arange(100) < 30) == [Pattern(words, 30, 30)]


@pytest.mark.parametrize("dtype", ["Int64", "category", "float32", "string"])
def test_pandas_own_types_are_read(dtype):
    data = pd.DataFrame({"c": pd.Series([7] * 20 + [1, 2, None] * 20, dtype="Int64").astype(dtype)})
    assert find_patterns(data, np.arange(80) < 20) == [Pattern("c is 7", 20, 20)]


def test_no_contrast_gives_no_pattern_and_a_wrong_mask_is_refused():
    assert find_patterns(table(50), np.ones(50, dtype=bool)) == []
    assert find_patterns(table(0), np.zeros(0, dtype=bool)) == []
    assert find_patterns(table(50)[[]], np.arange(50) < 9) == []
    with pytest.raises(ValueError, match="each of the 50 rows"):
        find_patterns(table(50), np.full(50, np.nan))


@pytest.mark.parametrize("counts", [(14, 17, 17, 50), (8, 8, 8, 20), (90, 300, 900, 5000)])
def test_the_p_value_is_just_above_scipys(counts):
    found, cases, wrong, rows = counts
    cells = [[found, cases - found], [wrong - found, rows - wrong - cases + found]]
    ours = np.exp(_log_p_value(np.array(found), np.array(cases), wrong, rows))
    assert 1 - 1e-9 <= ours / fisher_exact(cells, alternative="greater").pvalue <= 1.05
