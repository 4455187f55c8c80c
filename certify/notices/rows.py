"""Notices about whether the rows are fresh and independent."""

from certify.notices.wording import Wording

WORDINGS = {
    "one-row-per-unit": Wording(
        "One row was drawn for each value of {unit:quoted}, which leaves {drawn:,} in use and "
        "{excluded:,} excluded."
    ),
    "largest-weight-seen": Wording(
        "The target states no max_weight, so the bounds take the largest weight in {column:quoted} "
        "as the largest possible.",
        "assumes",
        "no-larger-weights",
    ),
    "weights-by-group": Wording(
        "All rows of a group have the same weight, so the bounds take it as the largest possible "
        "in that group.",
        "assumes",
        "no-larger-weights",
    ),
    "weightless-rows": Wording(
        "{column:quoted} gives {rows:plural:row} under {share:percent} of the mean weight, which "
        "all but leaves them out of the figures.",
        "assumes",
        "rewritten-data",
    ),
    "pass-rests-on-units": Wording(
        "The requirement {requirement:quoted} is met only because each value of {unit:quoted} "
        "counts once. Over the rows, the figure misses the limit.",
        "assumes",
        "units-count-equally",
    ),
    "pass-rests-on-weights": Wording(
        "The requirement {requirement:quoted} is met only with the weights in {column:quoted}. "
        "Without them, the figure misses the limit. Ask how they were made."
    ),
    "attack-on-plain-sample": Wording(
        "The training data has no column {column:quoted}, so the attack compares it with test rows "
        "that were drawn by their weights."
    ),
    "attack-unweighted": Wording(
        "The training data has the column {column:quoted} too, so the attack compares the two "
        "tables as they were sampled, without weights."
    ),
    "bad-values": Wording(
        "The model raised an exception on every row of a sample that had certain values of "
        "{columns:listed}. All rows with those values count as having no prediction."
    ),
    "duplicates": Wording(
        "The data has about {rows:plural:duplicate row} more than its columns explain. Copies make "
        "the bounds too narrow. Remove them, or name the column that identifies a person as unit.",
        "voids",
        "independent-rows",
    ),
    "too-many-duplicates": Wording(
        "{share:.1%} of the rows are duplicates, counting only those too rare to repeat by chance. "
        "The scheme allows {most:percent}.",
        "voids",
    ),
    "training-overlap": Wording(
        "{share:.1%} of the rows are also in the training data, counting only those too rare to "
        "match by chance. The scheme allows {most:percent}. Supply rows that the model was not "
        "trained on.",
        "voids",
    ),
    "overlap-unchecked": Wording(
        "No training data was supplied, so it was not checked whether the model was trained on "
        "these rows.",
        "assumes",
        "unseen-in-training",
    ),
    "overlap-undetectable": Wording(
        "The columns that the two tables share cannot tell rows apart, so it was not checked "
        "whether the model was trained on these rows.",
        "assumes",
        "unseen-in-training",
    ),
    "overlap-beyond-chance": Wording(
        "More of the test rows equal a training row than chance explains, so the model seems to "
        "have been trained on them. Supply rows that it was not trained on.",
        "blocks",
        "unseen-in-training",
    ),
    "units-unchecked": Wording(
        "The training data has no column {column:quoted}, so it was not checked whether the model "
        "was trained on other rows of these units.",
        "assumes",
        "unseen-in-training",
    ),
    "repeating-id": Wording(
        "The rows that share a value of {column:quoted} seem to be one person or thing, so they "
        'are no separate cases. Add "unit: {column}" to the target.',
        "voids",
        "independent-rows",
    ),
    "shared-units": Wording(
        "The training data shares {values:plural:value} of {column:quoted} with the test data. "
        "Supply cases that the model was not trained on, unless the tables number them separately.",
        "blocks",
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
