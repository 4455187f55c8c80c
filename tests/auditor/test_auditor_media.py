"""Texts and images as the auditor's cases, and the rebuilt SynImg."""

import itertools
import json

import numpy as np
import pytest

from certify.auditor.learning.cases import MediaEmbedding
from certify.auditor.learning.encoding import masked
from certify.auditor.learning.strategies import train
from certify.errors import InputError
from tests.media import SHAPES, small_cnn, write_shapes
from tests.simulations import synimg
from tests.simulations.examining import Examined, examine, kept
from tests.simulations.splits import MediaSet


def embeddings(rows, width=40):
    return np.random.default_rng(0).normal(3, 1, (rows, 2, width))


def cases_of(embedding, values):
    return embedding.cases(values, np.tile([0.7, 0.3], (len(values), 1)), [0] * len(values), False)


def examined(rows):
    """Every answer is right. The masked embedding alone shows which reasons are wrong."""
    values, wrong = embeddings(rows), np.arange(rows) % 5 == 0
    values[wrong, 1, 7] += 8
    overlap = np.where(np.arange(rows) % 5 == 1, np.nan, 1.0 - wrong)
    return Examined(np.tile([0.7, 0.3], (rows, 1)), *np.zeros((2, rows)), values, overlap)


def test_a_narrow_embedding_keeps_the_distances_of_each_kind():
    values = embeddings(200, width=6)
    cases = cases_of(MediaEmbedding.fit(values), values)
    for kind, found in enumerate([cases.features, masked(cases)]):
        centered = values[:, kind] - values[:, kind].mean(axis=0)
        assert found @ found.T == pytest.approx(centered @ centered.T)


@pytest.mark.parametrize(("rows", "components"), [(1, 1), (9, 4), (120, 6), (900, 32)])
def test_an_embedding_grows_with_its_rows_and_survives_json(rows, components):
    fitted, values = MediaEmbedding.fit(embeddings(rows)), embeddings(9)
    loaded = MediaEmbedding.from_json(json.loads(json.dumps(fitted.to_json())))
    before, after = cases_of(fitted, values), cases_of(loaded, values)
    assert after.features.shape[1] == components
    assert after.features == pytest.approx(before.features)
    assert after.attributions == pytest.approx(before.attributions)


@pytest.mark.parametrize(
    "damage",
    [
        {"centers": None},
        {"centers": [[0.0], [0.0]]},
        {"centers": [[np.nan] * 40] * 2},
        {"axes": [{}, {}]},
        {"axes": [[1.0], [1.0, 2.0]]},
    ],
)
def test_a_malformed_embedding_is_refused(damage):
    with pytest.raises(ValueError, match=r"embedding|sequence"):
        MediaEmbedding.from_json(MediaEmbedding.fit(embeddings(9)).to_json() | damage)


def test_an_unexplained_row_is_left_out_of_the_fit_and_counts_as_average():
    values = embeddings(50)
    values[0] = np.nan
    fitted = MediaEmbedding.fit(values)
    assert fitted.to_json() == MediaEmbedding.fit(values[1:]).to_json()
    assert not cases_of(fitted, values).features[0].any()
    with pytest.raises(InputError, match="No row could be explained"):
        MediaEmbedding.fit(values[:1])


def test_another_models_embeddings_are_refused():
    with pytest.raises(InputError, match="another model"):
        cases_of(MediaEmbedding.fit(embeddings(9)), embeddings(9, width=41))


def test_the_agent_finds_what_only_the_masked_embedding_shows():
    split = MediaSet(examined, shares=(1000 / 8654,)).split(examined(400), 0)
    assert np.isnan(split.judged.level2).any()
    agent = train("agent", split.cases, split.judged, seed=0)
    picks = agent.pick([(np.arange(200), split.pool)], split.budgets[0], seed=0)
    assert split.answer_key.take(picks).level2_only.sum() == len(picks) == 23


def test_a_target_is_examined_once_and_then_read_back(tmp_path):
    data, boxes = write_shapes(tmp_path, 6)
    boxes[1:].to_csv(tmp_path / "boxes.csv", index=False)
    files = {"image_folder": tmp_path, "reasoning": {"boxes": tmp_path / "boxes.csv"}}
    target = {"model": small_cnn(), "data": data, **SHAPES, **files}
    first = kept(tmp_path / "kept.npz", lambda: examine(target))
    assert first.truth.tolist() == (data.y == "upright").tolist()
    assert np.isnan(first.overlap).tolist() == [True] + [False] * 5
    np.testing.assert_equal(kept(tmp_path / "kept.npz", pytest.fail), first)


def test_synimg_labels_follow_the_papers_formulas():
    for q1, q2, q3, q4, q5 in itertools.product((0, 1), repeat=5):
        concepts = [(1 - q1 * q3) + q4, q2 + q3 * q4, q4 * q5 + q2 * q3, q1 ^ q2, q2 + q5]
        number = int("".join("1" if value else "0" for value in concepts), 2)
        present = np.array([[q1, q2, q3, q4, q5] + [other] * 10 for other in (0, 1)], dtype=bool)
        assert synimg.labels(present).tolist() == [number % 10] * 2


def test_synimg_draws_distinct_shapes_and_boxes_the_relevant_ones():
    assert len(np.unique(synimg.SHAPES, axis=0)) == 15
    rows = synimg.draw(30, 0, np.random.default_rng(0))
    boxes = synimg.boxes(rows)
    for row, (image, present) in enumerate(zip(rows.images > 0, rows.present, strict=True)):
        assert image.sum() == synimg.SHAPES[present].sum()
        own = boxes[boxes.image_id == f"{row}.png"].dropna().itertuples()
        inside = [image[box.y_min : box.y_max, box.x_min : box.x_max].tolist() for box in own]
        assert inside == synimg.SHAPES[:5][present[:5]].tolist()
