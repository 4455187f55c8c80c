"""The words and tokens of a text, and the words that a person highlighted as `*word*`."""

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from certify.bounds.arrays import Floats, Ints, Mask

_HAN = "\u3040-\u30ff\u3400-\u9fff"
_LETTER = rf"(?:[^\W{_HAN}]|[\u0300-\u036f\u0900-\u0dff])"
_WORD = re.compile(rf"[{_HAN}]|{_LETTER}+(?:['’]{_LETTER}+)*")
_MARKED = re.compile(r"\*([^*]+)\*")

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
        for found in _WORD.finditer(text)
    ]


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
