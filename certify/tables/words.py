"""The words and tokens of a text, and the words that a person highlighted as `*word*`."""

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from certify.bounds.arrays import Floats, Ints, Mask

_HAN = "\u3040-\u30ff\u3400-\u9fff"
_LETTER = rf"(?:[^\W{_HAN}]|[\u0300-\u036f\u0900-\u0dff])"
_WORD = rf"[{_HAN}]|{_LETTER}+(?:['’]{_LETTER}+)*"
_MARKED = re.compile(r"\*([^*]+)\*")
_TEXTS_AT_ONCE = 10_000

TOP_SHARE = 0.5
"""A top word has over this share of the largest word's attribution."""


class Word(NamedTuple):
    part: int
    """Which of a row's texts it is in."""
    start: int
    end: int
    text: str

    @property
    def key(self) -> tuple[int, str]:
        return self.part, self.text.casefold()


def as_texts(values: Sequence[object]) -> list[str]:
    """Return the values as texts, with an empty one for a blank cell."""
    return [value if isinstance(value, str) else "" for value in values]


def words_of(texts: Sequence[str]) -> list[Word]:
    return [
        Word(part, *found.span(), found[0])
        for part, text in enumerate(texts)
        for found in re.finditer(_WORD, text)
    ]


def word_counts(texts: Sequence[str]) -> tuple[Any, list[str]]:
    """Return a sparse array of how often each text has each word, and the words in lower case."""
    from scipy import sparse

    places: dict[str, int] = {}

    def counted(items: Any, lengths: Any, width: int) -> Any:
        starts = np.append(0, np.cumsum(lengths)).astype(np.int32)
        ones = np.ones(len(items), dtype=np.float32)
        return sparse.csr_array((ones, np.array(items, np.int32), starts), (len(lengths), width))

    parts = []
    for start in range(0, len(texts), _TEXTS_AT_ONCE):  # Only distinct pieces are read in Python.
        split = pc.ascii_split_whitespace(
            pa.array(texts[start : start + _TEXTS_AT_ONCE], pa.large_string())
        )
        pieces = split.flatten().dictionary_encode()
        words = [re.findall(_WORD, piece) for piece in pieces.dictionary.to_pylist()]
        found = [places.setdefault(word.casefold(), len(places)) for own in words for word in own]
        parts.append(
            counted(pieces.indices.to_numpy(), split.value_lengths().to_numpy(), len(words))
            @ counted(found, list(map(len, words)), len(places))
        )
    for part in parts:
        part.resize(part.shape[0], len(places))
    return sparse.vstack(parts, format="csr"), list(places)


def rewritten(texts: Sequence[str], changes: Sequence[tuple[Word, str]]) -> list[str]:
    """Return the texts with each of these words, which are in order, replaced."""
    result = list(texts)
    for word, new in reversed(changes):
        text = result[word.part]
        result[word.part] = text[: word.start] + new + text[word.end :]
    return result


def highlighted(words: Sequence[Word], marked: Sequence[str]) -> Mask:
    """Return which words are highlighted in `marked`. A word counts wherever it recurs."""
    keys = {word.key for word in words_of([" ".join(_MARKED.findall(text)) for text in marked])}
    return np.array([word.key in keys for word in words], dtype=bool)


def top_words(attributions: Floats) -> Mask:
    """Return which words have over `TOP_SHARE` of the largest attribution."""
    return np.asarray(attributions > max(TOP_SHARE * attributions.max(initial=0), 1e-9))


def word_overlap(words: Sequence[Word], attributions: Floats, marked: Mask) -> float:
    """Return the intersection over union of the top words and the highlighted ones."""
    top, chosen = (
        {word.key for word, wanted in zip(words, flags, strict=True) if wanted}
        for flags in (top_words(attributions), marked)
    )
    return len(top & chosen) / max(1, len(top | chosen))


class Tokenized(ABC):
    """One row's texts, of which any tokens can be left out."""

    words: list[Word]
    owners: Ints
    """For each token, the index of its word. Punctuation is no token, and always stays."""

    @abstractmethod
    def outputs(self, kept: Mask) -> Floats:
        """Return each class's probability, or the predicted number, for each row of flags."""

    @abstractmethod
    def embeddings(self, kept: Mask) -> Floats: ...
