"""Rows of a table as cases."""

import json

import numpy as np
import pandas as pd
import pytest

from certify.auditor.learning.tables import MAX_CATEGORIES, TableEmbedding
from certify.errors import InputError


def embed(embedding, frame, attributions=None):
    zeros = np.zeros(len(frame))
    return embedding.cases(frame, zeros, zeros, attributions, True)


def test_numbers_are_standardized_and_attributions_follow_the_value_that_a_row_has():
    frame = pd.DataFrame({"age": [20, 40, None], "job": ["b", "a", "b"]})
    cases = embed(TableEmbedding.fit(frame), frame, np.array([[1, 2], [3, 4], [5, 6]]))
    # age, age is blank, job is b, job is a, any other job
    assert cases.features.tolist() == [[-1, 0, 1, 0, 0], [1, 0, 0, 1, 0], [0, 1, 1, 0, 0]]
    assert cases.attributions.tolist() == [[1, 0, 2, 0, 0], [3, 0, 0, 4, 0], [0, 5, 6, 0, 0]]


def test_attributions_by_name_may_leave_out_columns_that_the_model_does_not_read():
    frame = pd.DataFrame({"a": [1, 2], "b": [1, 2]})
    for named in ({"b": [7, 8]}, pd.DataFrame({"b": [7, 8]}, index=[5, 3])):
        cases = embed(TableEmbedding.fit(frame), frame[["b", "a"]], named)
        assert cases.attributions.tolist() == [[0, 0, 7, 0], [0, 0, 8, 0]]


def test_unseen_and_rare_values_share_one_feature():
    frame = pd.DataFrame({"town": [f"t{i}" for i in range(500)] * 2, "id": range(1000)}).astype(str)
    embedding = TableEmbedding.fit(frame)
    features = embed(embedding, pd.DataFrame({"town": ["new"], "id": ["1"]})).features
    assert features.tolist() == [[0] * MAX_CATEGORIES + [1, 1]]


def test_a_value_is_embedded_alike_whatever_type_its_batch_has():
    frame = pd.DataFrame({"flag": [True, False, None], "code": pd.Categorical([1, 2, 2])})
    embedding = TableEmbedding.fit(frame)
    alone = embed(embedding, pd.DataFrame({"flag": [True], "code": [1.0]}))
    assert alone.features.tolist() == embed(embedding, frame).features[:1].tolist()


def test_awkward_columns_give_finite_features_and_survive_json():
    frame = pd.DataFrame(
        {
            "blank": [np.nan] * 3,
            "constant": [0.1] * 3,
            "huge": [np.inf, 1e300, -1e300],
            "nullable": pd.array([1, None, 3], dtype="Int64"),
            "maybe": pd.array([True, None, False], dtype="boolean"),
            "day": pd.to_datetime(["2020-01-01", None, "2020-01-03"]),
            7: ["é", None, 3],
        }
    )
    embedding = TableEmbedding.fit(frame)
    assert TableEmbedding.from_json(json.loads(json.dumps(embedding.to_json()))) == embedding
    assert np.abs(embed(embedding, frame).features).max() == 1
    assert len(embed(embedding, frame[:0])) == 0


def test_a_missing_column_is_named():
    with pytest.raises(InputError, match='"age"'):
        embed(TableEmbedding.fit(pd.DataFrame({"age": [1]})), pd.DataFrame({"other": [1]}))


@pytest.mark.parametrize(
    "column",
    [
        None,
        {"name": "a", "center": 0, "scale": 0},
        {"name": "a", "center": float("nan"), "scale": 1},
        {"name": "a", "values": ["x", "x"]},
        {"name": "a", "values": [[]]},
    ],
)
def test_a_malformed_embedding_is_refused(column):
    with pytest.raises(ValueError, match="malformed"):
        TableEmbedding.from_json({"columns": [column]})
