"""CatBoost's own files, binary and JSON, and its estimators."""

import codecs
import json
import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from certify.bounds.arrays import Floats
from certify.errors import InputError
from certify.files import scratch_folder
from certify.formats.target import Target
from certify.models.base import Model, Signature, as_codes, as_numbers, likeliest, require_numbers
from certify.models.boosters import CATEGORIES_FIX, stated_categories, stated_notes, unseen_notice
from certify.models.libraries import library
from certify.models.names import class_name, class_names, same_input
from certify.models.offsets import Boosting, log_link, no_offset_notes
from certify.notices import Notice

_LOG_LINKS = ("Poisson", "Tweedie")
_START_FROM_AVERAGE = ("RMSE", "MAE", "Quantile", "MAPE")
_SEVERAL_OUTPUTS = (
    *("MultiRMSE", "MultiRMSEWithMissingValues", "MultiQuantile", "RMSEWithUncertainty"),
    *("MultiLogloss", "MultiCrossEntropy"),
)
_BLANKS = ("", "nan", "None")
"""CatBoost refuses a missing category, so pandas' text for it stands there in training."""
_FLAGS = {
    text: flag
    for flag, word in (("0", "False"), ("1", "True"))
    for text in (word, word.lower(), word.upper())
}
_WHOLE_FLOATS = frozenset(f"{number}.0" for number in range(100))
_MULTIPLIER = 0x4906BA494954CB65
"""With this, CatBoost turns a category's hash into the key of its counts."""


def is_catboost(item: object) -> bool:
    return any(kind.__module__ == "catboost.core" for kind in type(item).__mro__)


def read(content: bytes, name: str) -> Any:
    """Return the booster in a file's content."""
    booster = library("catboost", name).CatBoost()
    if content.startswith(b"CBM1"):
        return booster.load_model(blob=content)
    with scratch_folder() as folder:
        (folder / "model.json").write_bytes(content.removeprefix(codecs.BOM_UTF8))
        return booster.load_model(str(folder / "model.json"), format="json")


def _parameters(booster: Any) -> dict[str, Any]:
    return dict(json.loads(booster.get_metadata().get("params", "{}")))


def _loss(booster: Any) -> str:
    return str(_parameters(booster).get("loss_function", {}).get("type", ""))


def _classes(booster: Any) -> list[str]:
    return [] if booster.classes_ is None else list(map(class_name, booster.classes_))


def _pool(booster: Any, rows: Any, offsets: Floats | None = None) -> Any:
    return library("catboost", "the model").Pool(
        rows,
        cat_features=booster.get_cat_feature_indices(),
        text_features=booster.get_text_feature_indices(),
        baseline=offsets,
    )


def scores(booster: Any, rows: Any, offsets: Floats | None) -> Floats:
    """Return the probabilities or the amounts. A booster from a file would give raw scores."""
    is_log = _loss(booster) in _LOG_LINKS
    kind = "Probability" if _classes(booster) else "Exponent" if is_log else "RawFormulaVal"
    pool = _pool(booster, rows, offsets)
    return np.asarray(booster.predict(pool, prediction_type=kind), dtype=float)


def decide(booster: Any, probabilities: Floats) -> Floats:
    """Return each row's class, at the threshold that was set with `set_probability_threshold`."""
    threshold = booster.get_metadata().get("binclass_probability_threshold", None)
    if threshold is None or probabilities.shape[1] != 2:
        return likeliest(probabilities)
    return np.where(np.isnan(probabilities[:, 1]), np.nan, probabilities[:, 1] > float(threshold))


def offset_doubt(booster: Any) -> str | None:
    """Return why it may well need an offset. With one, CatBoost does not start from the average."""
    loss, parameters = _loss(booster), _parameters(booster)
    if loss in _LOG_LINKS:
        return log_link(loss, "baseline")
    is_unasked = (
        parameters.get("boosting_options", {}).get("boost_from_average") is False
        and "boost_from_average" not in parameters.get("flat_params", {})
        and not np.any(booster.get_scale_and_bias()[1])
    )
    if loss in _START_FROM_AVERAGE and is_unasked:
        return "The model starts from 0, as one does that was trained with an offset (baseline)"
    return None


class _Known(NamedTuple):
    """The categories of one column, which CatBoost keeps only as hashes."""

    keys: frozenset[int]
    is_whole: bool
    """False if it keeps only those that some tree splits on."""


class _Spelling(NamedTuple):
    """How one column was written in training. CatBoost itself writes True and 1.0 as 1."""

    known: frozenset[str]
    """Those texts for blanks, truth values and whole floats that the model knows."""

    def texts(self, column: "pd.Series[Any]") -> "pd.Series[Any]":
        indices, values = pd.factorize(column)
        blank = next((text for text in _BLANKS if text in self.known), None)
        texts = [*(self._text(class_name(value)) for value in values), blank]
        return pd.Series(np.array(texts, dtype=object)[indices], dtype=object)

    def _text(self, text: str) -> str:
        if text in _FLAGS:
            words = sorted(self.known.intersection(_FLAGS))
            same = [word for word in words if _FLAGS[word] == _FLAGS[text]]
            return text if text in words else same[0] if same else text if words else _FLAGS[text]
        if whole := re.fullmatch(r"(-?[0-9]+)(\.0)?", text):
            has_point = self.known & _WHOLE_FLOATS
            return f"{whole[1]}.0" if has_point else whole[1]
        return text


class CatBoostModel(Model):
    def __init__(self, booster: Any, name: str, target: Target) -> None:
        if not booster.is_fitted():
            raise InputError(f"{name}: the model is not fitted. Call fit first.")
        if _loss(booster) in _SEVERAL_OUTPUTS:
            raise InputError(
                f"{name}: the model predicts several outputs. Assess one model for each."
            )
        if booster.get_embedding_feature_indices():
            raise InputError(f"{name}: the model takes embeddings. Wrap it in a Python function.")
        self._booster, self._target = booster, target
        self._categorical = list(booster.get_cat_feature_indices())
        self._texts = list(booster.get_text_feature_indices())
        self._names = names = list(booster.feature_names_)
        inputs = None if names == list(map(str, range(len(names)))) else names
        self._codes = stated_categories(inputs, len(names), target)
        classes = _classes(booster)
        self.boosting = Boosting(self.predict, self.probabilities, offset_doubt(booster))
        self.signature = Signature(
            task="classification" if classes else "regression",
            classes=class_names(classes, target),
            inputs=inputs,
            width=len(names),
            categories={inputs[at] if inputs else at: known for at, known in self._codes.items()},
            has_probabilities=bool(classes),
            texts=frozenset(inputs[at] for at in (*self._categorical, *self._texts) if inputs),
            inspects_values=bool(self._categorical),
        )

    def _rows(self, frame: pd.DataFrame) -> pd.DataFrame:
        """A blank category stays blank, unless the model knows a text for it."""
        columns: dict[str, Any] = {}
        for at, (name, (_, column)) in enumerate(zip(self._names, frame.items(), strict=True)):
            if at in self._codes:
                codes = as_codes(column, self._codes[at])
                column = pd.Series(np.where(codes < 0, np.nan, codes))
            if at in self._texts:
                columns[name] = column.astype(object).fillna("").astype(str).to_numpy(object)
            elif at in self._categorical:
                columns[name] = self._spellings[at].texts(column)
            else:
                columns[name] = as_numbers(column)
        return pd.DataFrame(columns)

    def _scored(self, frame: pd.DataFrame, offsets: Floats | None) -> Floats:
        rows = self._rows(frame)
        texts = rows.columns[self._categorical]
        blank = rows[texts].isna().any(axis=1).to_numpy()
        if len(rows) == 1 and blank[0]:
            raise ValueError("the row has a blank category, which CatBoost refuses")
        found = scores(self._booster, rows.fillna(dict.fromkeys(texts, "")), offsets)
        found = found.reshape(len(rows), -1)
        found[blank] = np.nan
        return found

    def probabilities(self, frame: pd.DataFrame, offsets: Floats | None = None) -> Floats:
        return self._scored(frame, offsets)

    def predict(self, frame: pd.DataFrame, offsets: Floats | None = None) -> Floats:
        found = self._scored(frame, offsets)
        return decide(self._booster, found) if self.signature.classes else found[:, 0]

    def inspect(self, frame: pd.DataFrame) -> list[Notice]:
        for at, (_, column) in enumerate(frame.items()):
            if at not in (*self._categorical, *self._texts, *self._codes):
                require_numbers(
                    column, f"If they were coded for training, list them {CATEGORIES_FIX}."
                )
        notes = stated_notes(self._target) + no_offset_notes(self.boosting, self._target)
        return [*notes, *self._unseen(frame)] if self._categorical else notes

    def _unseen(self, frame: pd.DataFrame) -> Iterator[Notice]:
        """CatBoost takes any text without complaint, so a misspelt column loses its influence."""
        rows = self._rows(frame)
        counts = {at: rows.iloc[:, at].value_counts() for at in self._known}
        keys = self._keys({text for own in counts.values() for text in own.index})
        protected = [name for item in self._target.protected for name in item.columns]
        for at, own in counts.items():
            name, known = str(frame.columns[at]), self._known[at]
            present = {keys[text] for text in own.index}
            unseen = int(own[[keys[text] not in known.keys for text in own.index]].sum())
            if known.is_whole:
                is_protected = any(same_input(name, other) for other in protected)
                is_renamed = is_protected and not known.keys <= present
            else:
                is_renamed = len(present) > 1 and not known.keys & present
            if unseen and is_renamed:
                yield Notice("many-unseen-values", column=name, rows=unseen)
            elif unseen and known.is_whole:
                yield unseen_notice(name, unseen / int(own.sum()))

    @cached_property
    def _spellings(self) -> dict[int, _Spelling]:
        keys = self._keys([*_BLANKS, *_FLAGS, *_WHOLE_FLOATS])
        return dict.fromkeys(self._categorical, _Spelling(frozenset())) | {
            at: _Spelling(frozenset(text for text in keys if keys[text] in known.keys))
            for at, known in self._known.items()
        }

    @cached_property
    def _known(self) -> dict[int, _Known]:
        """For each column of categories that the model uses by itself."""
        if self._texts:  # CatBoost cannot export such a model.
            return {}
        exported, known = _exported(self._booster), {}
        features = exported["features_info"].get("categorical_features", [])
        for item in features:
            if "values" in item:
                keys = frozenset(map(_key, item["values"]))
                known[item["flat_feature_index"]] = _Known(keys, is_whole=False)
        places = {item["feature_index"]: item["flat_feature_index"] for item in features}
        for identifier, table in exported.get("ctr_data", {}).items():
            part, *others = json.loads(identifier)["identifier"]
            if not others and part["combination_element"] == "cat_feature_value":
                keys = frozenset(map(int, table["hash_map"][:: table["hash_stride"]]))
                known[places[part["cat_feature_index"]]] = _Known(keys - {2**64 - 1}, is_whole=True)
        return known

    def _keys(self, texts: Iterable[str]) -> dict[str, int]:
        """Only an export with a pool shows how CatBoost hashes a text."""
        if not self._known or not (texts := list(texts)):
            return {}
        columns = {n: texts if at in self._categorical else 0.0 for at, n in enumerate(self._names)}
        exported = _exported(self._booster, _pool(self._booster, pd.DataFrame(columns)))
        hashes = exported["features_info"]["cat_features_hash"]
        found = {item["value"]: _key(item["hash"]) for item in hashes}
        return {text: found.get(text, -1) for text in texts}


def _exported(booster: Any, pool: Any = None) -> Any:
    with scratch_folder() as folder:
        booster.save_model(str(folder / "model.json"), format="json", pool=pool)
        return json.loads((folder / "model.json").read_bytes())


def _key(hashed: int) -> int:
    signed = (hashed + 2**31) % 2**32 - 2**31
    return _MULTIPLIER * _MULTIPLIER * signed % 2**64
