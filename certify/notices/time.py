"""Notices about errors that run in time order."""

from certify.notices.wording import Wording

_NOT_SHOWN = (
    "The bounds do not show that the model does as well in later periods, and do not allow for a "
    "drift that is too slow or too faint to show in this data."
)
_SPELLS = (
    "so errors may come in spells. With bounds that allow for that, the limit is not shown to "
    "hold. "
)

WORDINGS = {
    "time-periods": Wording(
        "The bounds rest on {periods:plural:period} of {column:quoted}, each of which counts as "
        "one observation, since no dependence was found between them. " + _NOT_SHOWN
    ),
    "time-blocks": Wording(
        "The bounds rest on {blocks:plural:block} of about {length:plural:period} of "
        "{column:quoted}, each of which counts as one observation. " + _NOT_SHOWN
    ),
    "time-and-unit": Wording(
        "The bounds allow both for rows that share a value of {unit:quoted} and for rows that are "
        "near in time. It takes more units and a longer series to narrow them."
    ),
    "too-few-periods": Wording(
        "{column:quoted} has only {periods:plural:period} here, and it takes {least} to tell "
        "whether errors run in time order. Name a finer time, or supply a longer series.",
        "blocks",
    ),
    "series-too-short": Wording(
        "The scores drift or stay alike for so long that the {periods:plural:period} of "
        "{column:quoted} do not hold {least} independent blocks. Supply a longer series. If the "
        "model is getting worse, no length will do.",
        "blocks",
    ),
    "audit-ignores-time": Wording(
        "The bounds of an audit take its rows as independent, and do not allow for their order in "
        "{column:quoted}.",
        "blocks",
        "independent-rows",
    ),
    "time-misses-order": Wording(
        "The scores run in an order that the target's time, {column:quoted}, does not follow.",
        "blocks",
        "independent-rows",
    ),
    "time-misses-series": Wording(
        "The table shows a series that the target's time, {column:quoted}, does not follow.",
        "blocks",
        "independent-rows",
    ),
    "winner-rests-on-order": Wording(
        "The rows look like a series, in which a model may lead for a spell by chance. Once that "
        'is allowed for, none is shown to be the best. Add "time: COLUMN" to the target, or supply '
        "a longer series.",
        "blocks",
        "independent-rows",
    ),
    "group-winner-rests-on-order": Wording(
        "The rows look like a series, in which a model may lead for a spell by chance. Once that "
        "is allowed for, none is shown to be the best. Supply a longer series, or assess each "
        'model with "time: COLUMN".',
        "blocks",
        "independent-rows",
    ),
    "verdict-rests-on-order": Wording(
        "The rows look like a series, " + _SPELLS + 'Add "time: COLUMN" to the target.',
        "blocks",
        "independent-rows",
    ),
    "compared-within-series": Wording(
        "The rows are a series, but were set aside at random, so those cannot show a pass. Assess "
        'the winner on later rows, with "time: COLUMN".'
    ),
    "measured-within-series": Wording(
        "The rows are a series, and this was measured on a random part, which may hide that errors "
        'come in spells. Name the time of the series, as "time: COLUMN".',
        "blocks",
        "independent-rows",
    ),
    "set-aside-from-series": Wording(
        "The comparison drew these rows at random from a series, which may hide that errors come "
        'in spells. Assess later rows, with "time: COLUMN".',
        "blocks",
        "independent-rows",
    ),
    "alarm-may-be-hidden-by-order": Wording(
        "Recent rows look like a series, so errors may come in spells, and a calm between two says "
        'little. Assess the series with "time: COLUMN". To monitor it, name as "unit" a column of '
        "periods that are long enough to be independent, such as weeks.",
        "blocks",
        "independent-rows",
    ),
    "errors-run-in-time": Wording(
        "Rows that are near in {column:quoted} have similar scores, so they are no separate cases "
        'and the bounds are too narrow. Add "time: {column}" to the target.',
        "blocks",
        "independent-rows",
    ),
    "pass-rests-on-time-order": Wording(
        "Rows that are near in {column:quoted} have somewhat similar scores. With bounds that "
        'allow for that, the limit is not shown to hold. Add "time: {column}" to the target, or '
        "supply more rows.",
        "blocks",
        "independent-rows",
    ),
    "pass-rests-on-row-order": Wording(
        "Rows that are near each other in the table have somewhat similar scores. With bounds that "
        'allow for that, the limit is not shown to hold. If they are a series, add "time: COLUMN" '
        "to the target. Otherwise supply more rows.",
        "blocks",
        "independent-rows",
    ),
    "series-without-time": Wording(
        "The rows look like a series in {column:quoted}, " + _SPELLS + 'Add "time: {column}" to '
        "the target. A longer series may be needed too.",
        "blocks",
        "independent-rows",
    ),
    "rows-run-on": Wording(
        "Values run on from row to row as in a time series, " + _SPELLS + 'Add "time: COLUMN" to '
        "the target, with a column of dates or of the rows' numbers. A longer series may be needed "
        "too.",
        "blocks",
        "independent-rows",
    ),
    "errors-run-in-row-order": Wording(
        "Rows that follow each other have similar scores, as in a time series, so they are no "
        'separate cases and the bounds are too narrow. Add "time: COLUMN" to the target, with a '
        "column of dates or of the rows' numbers.",
        "blocks",
        "independent-rows",
    ),
}
