"""SHAP values of a text's tokens, added up for each word.

Tokens are put back one by one in a random order, and then in the reverse order, which is exact
unless three or more of them interact. All the variants of a row go to the model together.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from certify.bounds.arrays import Floats, Mask
from certify.bounds.draws import uniform
from certify.models.base import Model
from certify.tables.words import Tokenized, as_texts, rewritten, top_words, words_of

EVALUATIONS = 120
"""About how often the model is asked for each text, and at least once for each token."""
_HASHED = 512


class WholeWords(Tokenized):
    """For a model with no tokenizer that we know: a word is left out by deleting it."""

    def __init__(self, model: Model, columns: Sequence[str], texts: Sequence[str]) -> None:
        self._model, self._columns, self._texts = model, list(columns), texts
        self.words = words_of(texts)
        self.owners = np.arange(len(self.words))

    def _variants(self, kept: Mask) -> list[list[str]]:
        gone = ([(self.words[at], "") for at in np.flatnonzero(~flags)] for flags in kept)
        return [rewritten(self._texts, changes) for changes in gone]

    def outputs(self, kept: Mask) -> Floats:
        signature = self._model.signature
        frame = pd.DataFrame(self._variants(kept), columns=self._columns, dtype=object)
        if signature.has_probabilities:
            return self._model.probabilities(frame)
        predictions = self._model.predict(frame)[:, None]
        if signature.task == "regression":
            return predictions
        return np.where(
            np.isnan(predictions), np.nan, predictions == np.arange(len(signature.classes))
        )

    def embeddings(self, kept: Mask) -> Floats:
        from sklearn.feature_extraction.text import HashingVectorizer

        texts = [" ".join(variant) for variant in self._variants(kept)]
        return np.asarray(HashingVectorizer(n_features=_HASHED).transform(texts).toarray())


def tokenized(model: Model, row: "pd.Series[str]") -> Tokenized:
    texts, own = as_texts(row.tolist()), getattr(model, "tokenized", None)
    return own(texts) if own else WholeWords(model, list(row.index), texts)


def word_attributions(
    text: Tokenized, output: int, seed: int, row: int, evaluations: int = EVALUATIONS
) -> Floats:
    count = len(text.owners)
    if not count:
        return np.zeros(len(text.words))
    orders = max(1, evaluations // count)
    orders -= orders % 2 if orders > 1 else 0
    draws = uniform(seed, f"tokens/{row}", np.arange((orders + 1) // 2 * count))
    ranks = np.argsort(np.argsort(draws.reshape(-1, count), axis=1), axis=1)
    ranks = np.vstack([ranks, count - 1 - ranks])[:orders]
    kept = ranks[:, None, :] < np.arange(count + 1)[None, :, None]
    distinct, places = np.unique(kept.reshape(-1, count), axis=0, return_inverse=True)
    values = text.outputs(distinct)[places.ravel(), output].reshape(orders, count + 1)
    gains = np.take_along_axis(np.diff(values, axis=1), ranks, axis=1).mean(axis=0)
    return np.bincount(text.owners, gains, len(text.words)).astype(float)


def text_embeddings(text: Tokenized, attributions: Floats) -> Floats:
    """Return the embeddings of the whole text, and of its top words alone."""
    top = top_words(attributions)[text.owners]
    return text.embeddings(np.stack([np.ones_like(top), top]))
