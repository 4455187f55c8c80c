"""The conditions on rows over which an auditor's belief ranges.

A family of conditions yields its most useful one first, and computes each only when it is asked
for. Nothing here sees which rows are wrong, and nothing depends on the machine.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, zip_longest
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from certify.auditor.learning.clusters import clusters
from certify.bounds.arrays import Floats, Ints, Mask
from certify.tables.words import word_counts
from certify.text import quoted, shortened, visible

Condition = tuple[str, Mask]
Family = Iterator[Condition]

MAX_TRAITS = 256
_SHARES, _MIN_ROWS = (0.003, 0.7), 3
_MAX_VALUES, _FEW_NUMBERS = 40, 12
_COMMON_NUMBER = 0.03
_BEST_WORD_SHARE = 0.08
_TELLING_WORDS = 3
_STRONG = 15
"""The percentage of a row's attributions from which an input pushes its prediction."""
_CLUSTERS, _MIN_CLUSTER = (6, 12, 24, 48), 10

_RANGES = [
    *((90, 100), (0, 10), (50, 100), (0, 50), (75, 100), (0, 25)),
    *((low, low + 10) for low in (80, 10, 70, 20, 60, 30, 50, 40)),
    *((95, 100), (0, 5), (85, 100), (0, 15)),
    *((low, low + 10) for low in (85, 5, 75, 15, 65, 25, 55, 35, 45)),
    *((30, 100), (0, 70), (98, 100), (0, 2)),
    *((low, low + 5) for first in (90, 85) for low in range(first, 0, -10)),
]
"""Between percentiles, from coarse to fine."""
_ROUNDING = 0.01
"""The share of the rows that may change sides for the sake of a rounder cut."""


@dataclass(frozen=True, eq=False)
class Traits:
    """Conditions on rows, of which one or two describe a slice."""

    words: list[str]
    weights: Floats
    """They add up to 1. A family's share grows only with the root of its number of traits."""
    holds: Mask
    """(rows, traits)"""

    @classmethod
    def of(cls, families: Sequence[Iterable[Condition]], rows: int) -> "Traits":
        """Choose the traits. The families take turns, and an iterator listed twice gets two."""
        left = list(map(iter, families))
        kept: dict[str, tuple[Mask, Family]] = {}
        seen: set[bytes] = set()

        def take(family: Family) -> bool:
            for words, holds in family if len(kept) < MAX_TRAITS else ():
                if (key := np.packbits(holds).tobytes()) not in seen and words not in kept:
                    seen.add(key)
                    kept[words] = holds, family
                    return True
            return False

        while left:
            left = list(filter(take, left))
        sizes = Counter(family for _, family in kept.values())
        weights = np.array([sizes[family] ** -0.5 for _, family in kept.values()], dtype=float)
        holds = np.array([mask for mask, _ in kept.values()], dtype=bool).reshape(len(kept), rows)
        return cls(list(kept), weights / (weights.sum() or 1), holds.T.copy())


def _usable(found: Iterable[Condition], most: float = _SHARES[1]) -> Family:
    for words, holds in found:
        if max(_MIN_ROWS, _SHARES[0] * len(holds)) <= np.count_nonzero(holds) <= most * len(holds):
            yield words, holds


def shown(value: object) -> str:
    return visible(shortened(str(value), 60))


def _commonest(codes: Ints, most: int = _MAX_VALUES) -> Ints:
    return np.argsort(-np.bincount(codes[codes >= 0]), kind="stable")[:most]


def of_predictions(names: Sequence[str], codes: Ints) -> Family:
    """Also a common prediction is of use: beside another trait, it tells the kind of error."""
    common = _commonest(codes, MAX_TRAITS)
    return _usable(((f"the prediction is {names[at]}", codes == at) for at in common), 0.97)


def of_columns(frame: pd.DataFrame) -> Iterator[Family]:
    """Yield a family of conditions for each column."""
    return (_usable(_on_column(shown(name), column)) for name, column in frame.items())


def _on_column(name: str, column: "pd.Series[Any]") -> Family:
    blank = column.isna().to_numpy()
    if column.dtype.kind == "M":
        found = _on_dates(name, column.dt.tz_localize(None).to_numpy("datetime64[s]"))
    elif column.dtype.kind in "iuf":
        precision = np.float32 if column.dtype == np.float32 else np.float64
        found = _on_numbers(name, column.to_numpy(precision, na_value=np.nan))
    else:
        codes, distinct = pd.factorize(column)
        texts = np.array([*(str(value).strip() or None for value in distinct), None], dtype=object)
        merged, values = pd.factorize(texts, sort=True)
        blank, found = merged[codes] < 0, _on_values(name, merged[codes], values)
    yield f"{name} is blank", blank
    yield f"{name} is not blank", ~blank
    yield from found


def _on_values(name: str, codes: Ints, values: Any) -> Family:
    common = _commonest(codes)
    for turn, code in enumerate(common):
        yield f"{name} is {shown(values[code])}", codes == code
        if turn == 1 and 2 * (codes == common[0]).sum() > len(codes):
            yield f"{name} is not {shown(values[common[0]])}", codes != common[0]
    counts = np.bincount(codes + 1)
    is_rare = counts[codes + 1] < max(_MIN_ROWS, _SHARES[0] * len(codes))
    yield f"{name} has a rare value", is_rare & (codes >= 0)


def figure(value: float) -> str:
    """Write a number in full, so that the words select the same rows. A year gets no comma."""
    return f"{value + 0.0:{',' if abs(value) >= 10_000 else ''}.15g}"


def _on_numbers(name: str, numbers: Any) -> Family:
    values, counts = np.unique(numbers[np.isfinite(numbers)], return_counts=True)
    common = np.argsort(-counts, kind="stable")[:_FEW_NUMBERS]
    if len(values) > _FEW_NUMBERS:  # One that stands out, such as 0 or 40 hours a week.
        common = common[counts[common] >= max(_COMMON_NUMBER * len(numbers), 3 * np.median(counts))]
    exact = ((f"{name} is {figure(float(str(v)))}", numbers == v) for v in values[common])
    ranges = of_ranges(numbers, f"{name} ")
    if len(values) <= _FEW_NUMBERS:
        return chain(exact, ranges)
    return filter(None, chain.from_iterable(zip_longest(ranges, exact)))


def _between(
    known: Any, rounded: Callable[[Any], Iterator[Any]], side: Any
) -> Iterator[tuple[Any, Any]]:
    """Yield the two ends of each range, as round as will do, with None for an open one."""
    known, cuts = np.sort(known), {0: None, 100: None}

    def cut(percent: int) -> Any:
        if percent not in cuts:
            exact = known[(len(known) - 1) * percent // 100]
            for near in rounded(exact):
                own, wanted = np.searchsorted(known, np.array([near, exact], known.dtype), side)
                if abs(own - wanted) <= min(_ROUNDING, percent / 400, (100 - percent) / 400) * len(
                    known
                ):
                    break
            cuts[percent] = near
        return cuts[percent]

    return ((cut(low), cut(high)) for low, high in (_RANGES if len(known) else ()))


def _band(low: float, high: float, is_whole: bool) -> str:
    if not is_whole:
        return f"over {figure(low)} up to {figure(high)}"
    first, last = figure(low + 1), figure(high)
    return f"exactly {last}" if first == last else f"from {first} to {last}"


def of_ranges(numbers: Any, before: str, unit: str = "") -> Family:
    """Yield ranges of a number, such as `before` + "over 5" + `unit`."""

    def rounded(value: Any) -> Iterator[float]:
        return (float(f"{value:.{digits}g}") for digits in range(1, 16))

    def ranges() -> Family:
        known = numbers[np.isfinite(numbers)]
        is_whole = bool((known % 1 == 0).all() and np.abs(known).max(initial=0) < 1e15)
        for low, high in _between(known, rounded, "right"):
            if low is None:
                words, holds = f"up to {figure(high)}", numbers <= high
            elif high is None:
                words, holds = f"over {figure(low)}", numbers > low
            else:
                words, holds = _band(low, high, is_whole), (low < numbers) & (numbers <= high)
            yield before + words + unit, holds

    return _usable(ranges())


def _on_dates(name: str, moments: Any) -> Family:
    def rounded(moment: Any) -> Iterator[Any]:
        return (moment.astype(f"datetime64[{unit}]").astype(moments.dtype) for unit in "YMDhms")

    def written(moment: Any) -> str:
        return str(moment).replace("T", " ").removesuffix(" 00:00:00")

    known, days = ~np.isnat(moments), moments.astype("datetime64[D]")
    for turn, (low, high) in enumerate(_between(moments[known], rounded, "left")):
        if low is None:
            yield f"{name} is before {written(high)}", moments < high
        elif high is None:
            yield f"{name} is {written(low)} or later", moments >= low
        else:
            words = f"{name} is from {written(low)} to before {written(high)}"
            yield words, (low <= moments) & (moments < high)
        if turn == 1:
            yield f"{name} is on a weekend", known & ~np.is_busday(days)


def of_attributions(shares: pd.DataFrame, is_regression: bool) -> list[Family]:
    """`shares` has each input's signed percentage of its row's attributions."""
    if shares.columns.empty:
        return []
    names, values = list(map(shown, shares)), shares.to_numpy()
    sizes = np.abs(values)
    main = np.where(sizes.any(axis=1), sizes.argmax(axis=1), -1)
    up, down = "speaks for the prediction", "speaks against the prediction"
    if is_regression:
        up, down = "pushes the prediction up", "pushes the prediction down"
    pushes = (
        (f"{names[at]} {words}", sign * values[:, at] >= _STRONG)
        for at in np.argsort(-sizes.sum(axis=0, dtype=np.int64), kind="stable")[:_MAX_VALUES]
        for words, sign in ((up, 1), (down, -1))
    )
    reasons = ((f"the main reason is {names[at]}", main == at) for at in _commonest(main))
    return [_usable(reasons), _usable(pushes)]


def text_vectors(texts: Sequence[str]) -> tuple[Any, list[str]]:
    """Return sparse TF-IDF rows of length 1, and the word of each column."""
    from sklearn.feature_extraction.text import TfidfTransformer

    counts, words = word_counts(texts)
    return TfidfTransformer().fit_transform(counts) if words else counts, words


def of_words(vectors: Any, words: Sequence[str], subject: str = "the text") -> Family:
    """Yield that a text has a word, first for the words that are as common as a slice is."""
    present = (vectors > 0).tocsc()
    counts, best = np.maximum(np.diff(present.indptr), 1), _BEST_WORD_SHARE * present.shape[0]
    order = np.argsort(np.maximum(counts / best, best / counts), kind="stable")[: 2 * MAX_TRAITS]
    return _usable(
        (f"{subject} has {quoted(words[at])}", present[:, [at]].toarray()[:, 0]) for at in order
    )


def of_clusters(
    embeddings: Floats, subject: str, describe: Callable[[Mask, int], str]
) -> list[Family]:
    """Return a family for each coarseness. `describe` gets a cluster and its typical member."""

    def level(count: int) -> Family:
        members, distances = clusters(embeddings, count)
        for at in _commonest(members, count):
            if (holds := members == at).sum() >= _MIN_CLUSTER:
                kind = describe(holds, int(np.where(holds, distances, np.inf).argmin()))
                yield f"{subject} is in a group of {holds.sum():,} {kind}", holds

    if not embeddings.shape[1]:
        return []
    counts = dict.fromkeys(min(count, len(embeddings) // (2 * _MIN_CLUSTER)) for count in _CLUSTERS)
    return [_usable(level(count)) for count in counts if count > 1]


def of_images(embeddings: Floats, rows: Ints) -> list[Family]:
    """Return the clusters of images, each named after its most typical one."""
    return of_clusters(embeddings, "the image", lambda _, typical: f"like row {rows[typical]}")


def of_similar_texts(
    embeddings: Floats, rows: Ints, vectors: Any, words: Sequence[str]
) -> list[Family]:
    """Return the clusters of texts, each named by the words that are far more common in it."""
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

    present = sparse.csr_array(vectors > 0)
    overall = np.bincount(present.indices, minlength=len(words)) / len(rows)

    def describe(holds: Mask, typical: int) -> str:
        inside = np.bincount(present[holds].indices, minlength=len(words)) / holds.sum()
        least = np.maximum(1.5 * overall, max(0.1, _MIN_CLUSTER / holds.sum()))
        common = np.flatnonzero(inside >= least).tolist()
        found = [at for at in common if words[at] not in ENGLISH_STOP_WORDS]
        found.sort(key=lambda at: overall[at] - inside[at])
        telling = ", ".join(quoted(words[at]) for at in found[:_TELLING_WORDS])
        return f"with words such as {telling}" if telling else f"like row {rows[typical]}"

    return of_clusters(embeddings, "the text", describe)
