"""Notices about whether the rows are fresh and independent."""

from certify.notices.wording import Wording

WORDINGS = {
    "one-row-per-unit": Wording(
        "One row was drawn for each value of {unit:quoted}, which leaves {drawn:,} in use and "
        "{excluded:,} excluded."
    ),
    "duplicates": Wording(
        "The data has about {rows:plural:duplicate row} more than its columns explain. Copies make "
        "the bounds too narrow. Remove them, or name the column that identifies a person as unit.",
        "voids",
        "independent-rows",
    ),
    "too-many-duplicates": Wording(
        "{share:.1%} of the rows are duplicates, and the scheme allows {most:percent}.", "voids"
    ),
    "training-overlap": Wording(
        "{share:.1%} of the rows are also in the training data, and the scheme allows "
        "{most:percent}. Supply rows that the model was not trained on.",
        "voids",
    ),
    "overlap-unchecked": Wording(
        "No training data was supplied, so it was not checked whether the model was trained on "
        "these rows.",
        "assumes",
        "unseen-in-training",
    ),
    "pass-rests-on-duplicates": Wording(
        "The limit is not shown to hold without {rows:plural:duplicate row}. Remove the copies, or "
        "name the column that identifies a person as unit.",
        "blocks",
        "independent-rows",
    ),
    "pass-rests-on-training-rows": Wording(
        "The limit is not shown to hold without the {rows:plural:row} that the training data has "
        "too. Supply rows that the model was not trained on.",
        "blocks",
    ),
}
