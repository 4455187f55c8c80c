"""Notices about protected and prohibited attributes, and about values that the target replaces."""

from certify.notices.wording import Wording

_REPLACED = "As the target asks, {old:quoted} in column {column:quoted} was read as"
_COUNTED = {
    "values-replaced": "The target replaces {count:plural:value} of column {column:quoted}",
    "values-replaced-by": (
        "The target replaces {count:plural:value} of column {column:quoted} with {new:quoted}"
    ),
    "values-blanked": "The target blanks {count:plural:value} of column {column:quoted}",
}
_IN_ROWS = ", in {rows:plural:row}."

_TABLES = {
    "value-replaced": Wording(_REPLACED + " {new:quoted} in {rows:plural:row}."),
    "value-blanked": Wording(_REPLACED + " blank in {rows:plural:row}."),
    "used-value-replaced": Wording(
        _REPLACED + " {new:quoted} in {rows:plural:row}.", "assumes", "rewritten-data"
    ),
    "used-value-blanked": Wording(
        _REPLACED + " blank in {rows:plural:row}.", "assumes", "rewritten-data"
    ),
    **{code: Wording(text + _IN_ROWS) for code, text in _COUNTED.items()},
    **{
        f"used-{code}": Wording(text + _IN_ROWS, "assumes", "rewritten-data")
        for code, text in _COUNTED.items()
    },
    "texts-trimmed": Wording("As the target asks, spaces around texts were removed."),
    "column-respelled": Wording("The column {column:quoted} was taken as {name:quoted}."),
}

_CODE = "In column {column:quoted}, {code:quoted} "

_GROUPS = {
    "code-as-unknown": Wording(
        _CODE + "looks like a code for a missing value, so the group of {rows:plural:row} counts "
        "as not recorded. If it is a real value, state the assumption codes-are-values."
    ),
    "code-as-value": Wording(
        _CODE + "looks like a code for a missing value, and was taken as a real one in "
        "{rows:plural:row}.",
        "blocks",
        "codes-are-values",
    ),
    "stated-code": Wording(
        _CODE + "stands for a group that is not recorded in {rows:plural:row}, as the target says."
    ),
    "stated-unusual-code": Wording(
        _CODE + "stands for a group that is not recorded in {rows:plural:row}, as the target says.",
        "assumes",
        "rewritten-data",
    ),
    "code-as-no-score": Wording(
        _CODE + "looks like a code for a missing score, which leaves {rows:plural:row} without a "
        "prediction. If it is a real score, state the assumption codes-are-values."
    ),
    "groups-may-be-one": Wording(
        "In column {column:quoted}, {names:listed} may be two names of one group. Write each group "
        "in one way, or join them with replace under read.",
        "blocks",
        "groups-are-distinct",
    ),
}

_NAMES = {
    "name-absent": Wording(
        "The scheme asks about {name:quoted}, which is neither a column nor a protected attribute. "
        "Add it under protected, as {{name: {name}, column: COLUMN}}."
    ),
    "name-misspelt": Wording(
        "The scheme asks about {name:quoted}, which is neither a column nor a protected attribute. "
        "Did you mean {meant:quoted}? Add it under protected, as {{name: {name}, column: COLUMN}}."
    ),
    "name-of-several-columns": Wording(
        "{name:quoted} is spread over several columns. Name one of them."
    ),
    "attribute-mapped-elsewhere": Wording(
        "The model uses the column {name:quoted}, but the target takes that attribute from "
        "another. Map the attribute to this column."
    ),
}

_RECODINGS = {
    "recoded-inputs": Wording(
        "The model uses {inputs:listed}, which the data shows to recode {name:quoted}. That counts "
        "as using {name:quoted}."
    ),
    "one-value-to-match": Wording(
        "The data has fewer than two values of {name:quoted}, so it cannot show whether another "
        "input recodes that. Supply rows with other values.",
        "blocks",
    ),
    "few-rows-to-match": Wording(
        "The data records {name:quoted} for fewer than {least} cases, so it cannot show whether "
        "another input recodes that. Supply more rows.",
        "blocks",
    ),
    "recodings-unproven": Wording(
        "The model uses {inputs:listed}, which matches {name:quoted}, but in too few rows to tell "
        "a recoding from chance. Supply more rows of each group.",
        "blocks",
    ),
    "recodings-in-blanks": Wording(
        "The model uses {inputs:listed}, which could recode {name:quoted} if the blank cells of "
        "that were known. Supply those values.",
        "blocks",
        "groups-missing-at-random",
    ),
    "attributes-used": Wording("The model takes {names:listed} as input."),
    "attributes-unused": Wording(
        "The model does not use {names:either}, and no input recodes that, so changing it cannot "
        "change a prediction. That much holds by construction, and shows nothing about proxies."
    ),
}

_COUNTERFACTUALS = {
    "needs-variance-threshold": Wording(
        "The predictions are numbers, so the scheme must say how much variance is too much. Add "
        '"with: {{threshold: ...}}" to the requirement.'
    ),
    "only-texts-with-terms": Wording(
        "Only the texts that hold one of the declared terms were tried."
    ),
    "nothing-to-change-to": Wording(
        "The data has at most one value of {name:quoted}, so there is nothing to change it to. "
        "Supply rows with other values."
    ),
    "too-many-combinations": Wording(
        "The values of {names:joined} have {count:,} combinations, and at most {most:,} can be "
        "tried. Cut numbers into bands with cuts, or name fewer attributes with by."
    ),
    "values-tried-in-turn": Wording(
        "The values of {names:joined} have too many combinations to try. Their groups and the ends "
        "of their bands were combined, and each other value was tried by itself."
    ),
    "values-spread": Wording(
        "{name:quoted} has too many values to try all. Each row was tried with {count:,} that are "
        "spread over the data."
    ),
    "known-values-untried": Wording(
        "The model knows over {most:,} values of {inputs:listed} that could not be tried. Assess a "
        "model that does not take {name:quoted}.",
        "blocks",
    ),
    "changed-rows-unanswered": Wording(
        "The model gives no prediction for rows that are changed to {values:listed}. It may never "
        "have been trained on such a value."
    ),
}

_MEASURES = {
    "no-ratings": Wording("No row has a score."),
    "median-rating": Wording(
        "A good score is one {side} {median:amount}, the median of the whole sample. The bounds "
        "treat that as fixed."
    ),
    "no-group-to-learn": Wording("No group has enough rows to learn from. Supply more rows."),
    "best-revealed": Wording("The group that the inputs reveal best is {group:group}."),
    "no-other-inputs": Wording("The model uses no input besides the attribute itself."),
    "one-group-to-guess": Wording(
        "The data has fewer than two groups of {name:quoted}, so it cannot show whether the inputs "
        "reveal that. Supply rows of other groups.",
        "blocks",
    ),
    "groups-not-guessed": Wording(
        "The table has too few rows to try whether the inputs reveal {groups:groups}. Supply more "
        "rows.",
        "blocks",
    ),
    "small-groups-not-guessed": Wording(
        "It was not tried whether the inputs reveal {groups:groups}, which few rows have. Supply "
        "more rows of those groups.",
        "blocks",
        "small-groups-not-covered",
    ),
    "blanks-revealed": Wording(
        "The inputs tell for which rows {name:quoted} is not recorded, so those rows may be the "
        "ones that give a group away. Supply their groups.",
        "blocks",
        "groups-missing-at-random",
    ),
    "ranked-with-ungrouped": Wording(
        "For {rows:plural:row}, a group is not recorded. The bounds assign them in the worst way."
    ),
    "ranked-without-ungrouped": Wording(
        "The figure leaves out {rows:plural:row} whose group is not recorded.",
        "assumes",
        "groups-missing-at-random",
    ),
    "documents-missing": Wording(
        "Missing or empty: {names:joined:50}. List each in the target, as "
        '"documents: {{{names[0]}: FILE}}".'
    ),
}

WORDINGS = _TABLES | _GROUPS | _NAMES | _RECODINGS | _COUNTERFACTUALS | _MEASURES
