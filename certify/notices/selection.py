"""Notices of comparisons, monitors and audits."""

from certify.notices.wording import Wording

_PICKS = {
    "pool-lacks-columns": Wording(
        "The pool lacks {columns:listed}, which the auditor learned from. It is taken as blank."
    ),
    "auditor-knows-pool": Wording(
        "The auditor was trained on this same table, so it may pick errors that it was told of."
    ),
    "pool-shortlisted": Wording(
        "The pool was shortlisted to {rows:,} rows without explanations, and the picks made from "
        "those."
    ),
    "small-pool": Wording("The pool has only {rows:plural:row} to pick."),
    "unanswered-in-pool": Wording(
        "The model gave no prediction for {rows:plural:row}. They were not picked; certify assess "
        "lists them."
    ),
    "unanswered-in-draw": Wording(
        "The model gave no prediction for {rows:,} of the {turns:,} rows gone through. They count "
        "against a pass, whatever the judgements."
    ),
    "picks-not-weighted": Wording(
        "The picks are the likeliest errors in the whole pool, whatever their {keys:joined}. They "
        "give no error rate."
    ),
    "drawn-by-weight": Wording(
        "Rows were drawn in proportion to {column:quoted}, so the rate is the weighted one. That "
        "leaves {rows:plural:row} to go through."
    ),
    "rate-raised": Wording("So few rows would be drawn that --rate was raised to {rate:.2g}."),
}

_AUDITS = {
    "nothing-judged": Wording("The first row of the audit's sheet is not judged.", "blocks"),
    "judge-more": Wording(
        "After {judgements:plural:judgement} in an unbroken run, it is not settled. Judge more of "
        "the sheet, from the top.",
        "blocks",
    ),
    "judge-to-look": Wording(
        "After {judgements:plural:judgement} in an unbroken run, it is not settled. The next look "
        "at the result comes after {more:,} more, from the top of the sheet.",
        "blocks",
    ),
    "sheet-used-up": Wording(
        "After {judgements:plural:judgement} in an unbroken run, it is not settled. The sheet is "
        "used up. Draw again with a larger --budget or --rate, or from more rows.",
        "blocks",
    ),
    "drawn-rows-without-unit": Wording(
        "The draw went through {rows:plural:row} with no unit, which count in the worst way "
        "however they are judged. Supply their units.",
        "blocks",
        "independent-rows",
    ),
    "rests-on-judgements": Wording(
        "{requirement} rests on judgements by {reviewer} ({rows:plural:row}), of rows drawn with "
        "the audit's seed {seed}. A replay takes the judgements as given."
    ),
    "errors-withdrawn": Wording(
        "For {requirement}, the judgement of {rows:plural:row} was later changed in the model's "
        "favor. The bounds allow for either judgement. If that keeps it from a verdict, draw again."
    ),
    "judged-unsure": Wording(
        'The estimate leaves out {rows:plural:row} judged "unsure". The bounds allow for either '
        "answer, so that counts against a pass."
    ),
    "unsure-resolved": Wording(
        "For {requirement}, the judgement of {rows:plural:row} was later changed in the model's "
        'favor, from "unsure".'
    ),
    "audit-set-aside-by-labels": Wording(
        "The audit for {requirement} was set aside. It would pass, but by the labels alone "
        "{wrong:,} of {rows:plural:row} count against the model, which is over the limit."
    ),
    "audit-set-aside-by-rule": Wording(
        "The audit for {requirement} was set aside. It would pass, but by the rule alone "
        "{wrong:,} of {rows:plural:row} count against the model, which is over the limit."
    ),
    "audit-target-unchecked": Wording(
        "The audit's target could not be opened, so its labels and its data were not checked. "
        "Give it to certify review with --target, or run certify assess --attach.",
        "blocks",
    ),
    "judging-needs-model": Wording(
        "Judging reasons needs the model itself, but the target has only recorded outputs."
    ),
    "judging-needs-heat-maps": Wording(
        "Judging reasons needs heat maps, which this model does not give. Supply the torch module "
        "itself, or a Hugging Face model."
    ),
}

_COMPARISONS = {
    "chosen-on-these-rows": Wording(
        "This model was compared with {others:,} more on rows that are in this data. The best of "
        "several looks better than it is on the rows that chose it. Assess it on the rows that the "
        "comparison set aside, or on fresh ones.",
        "blocks",
    ),
    "chosen-on-these-units": Wording(
        "This data shares {values:plural:value} of {unit:quoted} with the rows on which the model "
        "was compared with others. Assess it on other units, or number the two tables apart.",
        "blocks",
        "unseen-in-training",
    ),
    "compared-rows-unknown": Wording(
        "Nothing shows that these rows had no part in the attached comparison. Assess on the rows "
        "that it set aside, or compare and assess again with this release.",
        "blocks",
        "unseen-in-training",
    ),
    "compared-rows-alike": Wording(
        "The rows of the attached comparison are too much alike to tell whether some of them are "
        "in this data.",
        "assumes",
        "unseen-in-training",
    ),
    "no-groups-to-compare": Wording(
        "The rows have no two groups to compare. Check the target's protected attributes."
    ),
    "unanswered-in-comparison": Wording(
        "It gave no prediction for {rows:plural:row}, which count against it in the choice of a "
        "winner."
    ),
}

_MONITORS = {
    "alarm-may-be-hidden-by-answers": Wording(
        "The limit is broken if the rows without a prediction went badly. Find out why the model "
        "gives none.",
        "blocks",
    ),
    "alarm-may-be-hidden-by-labels": Wording(
        "The limit is broken if the rows without a true outcome went badly. Give the batch again "
        "with their outcomes.",
        "blocks",
        "labels-missing-at-random",
    ),
    "alarm-may-be-hidden-by-groups": Wording(
        "The limit is broken if the rows whose group is not recorded fall in the worst way. "
        "Record their groups.",
        "blocks",
        "groups-missing-at-random",
    ),
    "alarm-may-be-hidden-by-codes": Wording(
        "{codes:either} looks like a code for a group that is not recorded. The limit is broken if "
        "those rows fall in the worst way. Record their groups.",
        "blocks",
        "groups-missing-at-random",
    ),
    "alarm-may-be-hidden-by-units": Wording(
        "The limit is broken if the rows with no unit went badly. Record their units.",
        "blocks",
        "independent-rows",
    ),
    "alarm-may-be-hidden-by-merging": Wording(
        "By the values that the data records for {attribute:quoted}, recent rows miss the limit. "
        "The target's bands or replacements hide that. Monitor the groups as they are recorded.",
        "blocks",
    ),
    "alarm-may-be-hidden-by-returning": Wording(
        "A recent batch misses the limit. Some of its units had been counted before, so it could "
        "not raise an alarm. Assess recent rows to check it.",
        "blocks",
    ),
    "alarm-may-be-hidden-by-weights": Wording(
        "Recent rows miss the limit, but their weights differ too much for an alarm so soon. "
        "Assess recent rows to check it.",
        "blocks",
    ),
    "prepared-by-segment": Wording(
        "It measures each segment against that segment's own rows, which a batch does not fix. "
        "Assess fresh data to check it."
    ),
    "judged-not-monitored": Wording(
        "Only people can settle it, and a judge's word raises no alarm. Have people judge fresh "
        "replies with certify audit draw."
    ),
    "not-row-by-row": Wording("It cannot be followed row by row. Assess fresh data to check it."),
    "too-many-monitored-groups": Wording(
        "{attributes:joined} has {groups:,} groups, and at most {most} can be monitored. Cut "
        "numbers into bands, or have the scheme exclude small groups."
    ),
    "batch-without-labels": Wording("It has no column {label:quoted} of true outcomes."),
    "batch-without-marks": Wording(
        "The batch has no highlights or masks, so it does not test {requirement:quoted}."
    ),
    "batch-relabelled": Wording(
        "It differs from {batch} in its labels alone, and was taken as new rows."
    ),
    "no-pairs": Wording(
        "No two groups of {attributes:listed} could be compared for {requirement:quoted}."
    ),
}

WORDINGS = _PICKS | _AUDITS | _COMPARISONS | _MONITORS
