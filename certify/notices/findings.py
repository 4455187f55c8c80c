"""Notices that follow from a requirement's evidence, or from its fit to the target."""

from certify.notices.wording import Wording

_VERDICTS = {
    "assumption-lifts": Wording(
        'If someone can answer for it, add "assumptions: {{{assumption}: REASON}}" to the target.'
    ),
    "assumption-forbidden": Wording("The scheme forbids the assumption {assumption}.", "blocks"),
    "assumption-ignored": Wording(
        "The scheme forbids the assumption {assumption}, so stating it had no effect."
    ),
    "constant-model": Wording("The model is constant: it gives every row the same prediction."),
    "constant-is-not-fair": Wording(
        "A constant model treats everyone alike, which shows nothing about fairness.", "voids"
    ),
    "strict-unknown-rows": Wording(
        "One case would fail this, and any row without a prediction or a true outcome may be one.",
        "blocks",
    ),
    "too-few-rows": Wording("The scheme asks for {least:,} rows, but there are {rows:,}.", "voids"),
    "too-few-audited": Wording(
        "The scheme asks for an audit with {least:,} picks that people have judged, but "
        "{judged:,} are attached. Give one with --attach.",
        "voids",
    ),
    "too-many-unlabelled": Wording(
        "{share:.1%} of the rows are unlabelled, and the scheme allows {most:percent}.", "blocks"
    ),
    "plug-in": Wording(
        "The score function of {requirement} is not certify's own. It comes from the plug-in "
        "{name} {version}."
    ),
    "plug-in-module": Wording(
        "The score function of {requirement} is not certify's own. It comes from the module {name}."
    ),
    "timing": Wording("Timings depend on the machine and on what else ran on it."),
    "supplied": Wording(
        "The requirement {requirement:quoted} rests on what the vendor supplied, not on a "
        "measurement."
    ),
}

_ROWS_IN_DOUBT = {
    "unanswered-rows": Wording(
        "The model gave no prediction for {rows:plural:row}. The bounds allow for the worst that "
        "those could have been."
    ),
    "unlabelled-rows": Wording(
        "The bounds allow for the worst that {rows:plural:unlabelled row} could be."
    ),
    "unlabelled-rows-left-out": Wording(
        "By assumption, the bounds leave out {rows:plural:unlabelled row}."
    ),
    "rows-without-group": Wording(
        "For {rows:plural:row}, {attributes:either} is not recorded. The bounds assign them in the "
        "worst way."
    ),
    "rows-without-part": Wording(
        "A blank cell leaves open whether {rows:plural:row} belong to the {part} {name:quoted}. "
        "The bounds allow for the worst."
    ),
    "rows-without-unit": Wording(
        "The bounds allow for the worst that {rows:plural:row} with no {unit:quoted} could be."
    ),
    "unsettled": Wording(
        "The data cannot tell on which side of the limit the model lies. The run's report says "
        "what would settle it."
    ),
    "unsettled-with-small-cells": Wording(
        "The data cannot tell on which side of the limit the model lies. Some of what is compared "
        "has fewer than ten cases. Supply more rows of that kind."
    ),
    "unsettled-by-labels": Wording(
        "Rows without a true outcome count in the worst way, and without them this would be "
        "settled. Supply their outcomes.",
        assumption="labels-missing-at-random",
    ),
    "unsettled-by-groups": Wording(
        "Rows whose group is not recorded count in the worst way, and without them this would be "
        "settled. Supply their groups.",
        assumption="groups-missing-at-random",
    ),
    "pass-rests-on-missing-units": Wording(
        "With the groups of the {rows:plural:row} that have no unit, the limit is not shown to "
        "hold. Supply their units.",
        "blocks",
        "independent-rows",
    ),
    "unsettled-by-units": Wording(
        "Rows with no unit count in the worst way. If each were a unit of its own, this would be "
        "settled. Supply their units.",
        assumption="independent-rows",
    ),
    "unsettled-by-small-groups": Wording(
        "Without the groups that have under 2% of the rows, this would be settled. Supply more "
        "rows of those groups.",
        assumption="small-groups-not-covered",
    ),
}

_STATISTICS = {
    "nothing-scored": Wording("No row could be scored.", "blocks"),
    "check-incomplete": Wording("The check could not be completed.", "blocks"),
    "nothing-to-rank": Wording(
        "The scored rows are all of one kind, so there is nothing to rank.", "blocks"
    ),
    "capped": Wording(
        "{rows:plural:row} reached the cap of {cap:amount}. The figure is for errors that are cut "
        "off there."
    ),
    "no-parts": Wording("No scored row belongs to any {part}.", "blocks"),
    "empty-parts": Wording("No scored row belongs to the {part} {names:either}.", "blocks"),
    "one-part": Wording("All rows have one {part}.", "blocks"),
    "empty-classes": Wording("No scored row has the true outcome {names:either}.", "blocks"),
    "one-class": Wording(
        "All rows have one true outcome, which a constant model would get right.", "blocks"
    ),
    "too-many-groups": Wording(
        "{attributes:joined} form {groups:,} groups, and at most {most:,} can be compared. Cut "
        "numbers into bands, or name fewer attributes.",
        "blocks",
    ),
    "no-ratio": Wording("No cases in any group {counts}, so there is no ratio.", "blocks"),
    "required-groups-not-compared": Wording(
        "The scheme requires {values:listed} for {attribute:quoted}, but no such rows are "
        "compared.",
        "blocks",
    ),
    "one-group": Wording(
        "There are fewer than two known groups of {attribute:quoted} to compare.", "blocks"
    ),
    "empty-groups": Wording("The group {groups:groups} has no {among}.", "blocks"),
    "unanswered-groups": Wording(
        "The model gave no prediction for the group {groups:groups}.", "blocks"
    ),
    "unknown-rows-differ": Wording(
        "The rows of {groups:groups} may be a group of their own, and are not shown to meet the "
        "limit as one. Supply their groups.",
        "blocks",
        "groups-missing-at-random",
    ),
    "unknown-groups-left-out": Wording(
        "The comparison leaves out {groups:groups:20}, with {rows:plural:row}.",
        "assumes",
        "groups-missing-at-random",
    ),
    "small-groups-left-out": Wording(
        "The result does not cover {groups:groups:20}, with {rows:plural:row}.",
        "assumes",
        "small-groups-not-covered",
    ),
    "pass-rests-on-group-codes": Wording(
        "{codes:either} looks like a code for a group that is not recorded. With those rows "
        "assigned in the worst way, the limit is not shown to hold. Supply their groups.",
        "blocks",
        "groups-missing-at-random",
    ),
    "codes-may-be-groups": Wording("They may instead be a real group.", "note", "codes-are-values"),
    "hidden-failure-of-few": Wording(
        "By the values that the data records, the limit is missed for a few rows of "
        "{attributes:joined}. The target's bands or replacements hide that. Assess the groups as "
        "they are recorded, or under a scheme that names the bands in required_groups.",
        "blocks",
    ),
    "hidden-failure-in-group": Wording(
        "By the values that the data records, the limit is missed for {group:group}. The target's "
        "bands or replacements hide that. Assess the groups as they are recorded, or under a "
        "scheme that names the bands in required_groups.",
        "blocks",
    ),
    "hidden-failure": Wording(
        "By the values that the data records, the limit is missed between {lowest:group} and "
        "{highest:group}. The target's bands or replacements hide that. Assess the groups as they "
        "are recorded, or under a scheme that names the bands in required_groups.",
        "blocks",
    ),
}

_FIT = {
    "score-raised": Wording("Its score function raised {error}."),
    "other-task": Wording("{spec} is for {expected}, but this is {task}."),
    "other-input": Wording("It examines {expected}, but the model's input is {given}."),
    "other-input-has-specs": Wording(
        "It examines {expected}, but the model's input is {given}. For that, there is "
        "{specs:joined}."
    ),
    "needs-model": Wording("It needs the model itself, but the target has only recorded outputs."),
    "needs-label": Wording(
        'It needs the true outcomes. Add "label: COLUMN" to the target. For most measures, people '
        "can judge a sample instead: see certify audit draw."
    ),
    "needs-train_data": Wording(
        'It needs the training data. Add "train_data: FILE" to the target.'
    ),
    "needs-test_cases": Wording(
        'It needs the vendor\'s test cases. Add "test_cases: FILE" to the target.'
    ),
    "needs-protected": Wording(
        'It needs protected attributes. Add "protected: [...]" to the target.'
    ),
    "needs-attribute": Wording(
        "The scheme asks about {name:quoted}, which the target does not list under protected. Add "
        "it there, as {{name: {name}, column: COLUMN}}."
    ),
    "needs-favorable": Wording(
        'It needs the favorable outcome. Add "favorable: ..." to the target.'
    ),
    "needs-probabilities": Wording(
        "It needs probabilities, and the model gives none. Supply a model that does."
    ),
    "needs-recorded-probabilities": Wording(
        "It needs probabilities, and the model gives none. Record them as prediction, with a "
        "decision_threshold."
    ),
    "scores-are-no-probabilities": Wording(
        "It needs probabilities, and the scores in column {column:quoted} are on another scale. "
        "Record probabilities from 0 to 1, with a decision_threshold on that scale."
    ),
    "best-scores-differ": Wording(
        "The scheme says that low scores benefit the person, and the target that high ones do. "
        "Correct best in the scheme, or favorable_scores in the target."
    ),
    "needs-declaration": Wording(
        'Nothing is declared. Add to the target a line like "{kind}: {example}".'
    ),
    "required-groups-absent": Wording(
        "The scheme requires {values:listed} for {attribute:quoted}, but the data has no such rows."
    ),
    "opposite-directions": Wording(
        "The scheme and the target give {name:quoted} opposite directions."
    ),
    "needs-tolerance": Wording(
        "The predictions are numbers, so the scheme must say how far off is wrong. Add "
        '"with: {{tolerance: ...}}" to the requirement, with an amount or a percentage like 10%.'
    ),
    "tolerance-unused": Wording(
        "The predictions are classes, so tolerance does not apply: any other class is wrong."
    ),
    "unknown-outcome": Wording(
        "The scheme asks about the outcome {outcome:quoted}, but the outcomes are "
        "{classes:listed:20}."
    ),
    "needs-outcome": Wording(
        'Nothing says which outcome is meant. Add "positive: ..." or "favorable: ..." to the '
        'target, or "with: {{outcome: ...}}" to the requirement.'
    ),
    "needs-positive": Wording(
        'Nothing says which class is to be detected. Add "positive: ..." to the target, or '
        '"with: {{outcome: ...}}" to the requirement.'
    ),
    "threshold-is-about-favorable": Wording(
        "The decision threshold is about the favorable outcome, {favorable:either}, and not about "
        "the positive class, {positive:either}."
    ),
    "no-median": Wording("There are too few true outcomes to find their median. Supply more rows."),
    "amounts-as-two-outcomes": Wording(
        "For the performance floor, amounts count as two outcomes: up to the median, and above it."
    ),
    "range-of-text": Wording(
        "{title:quoted} gives a range for {name:quoted}, which does not hold numbers. List its "
        "values instead."
    ),
    "needs-range": Wording(
        "The outcomes are numbers, so {title:quoted} must give a range for them, such as "
        "{{at_most: 100}}."
    ),
    "outcomes-not-parted": Wording(
        "The condition of {title:quoted} does not tell the outcomes {classes:listed} apart. Name "
        "some of them."
    ),
    "value-absent": Wording(
        "{title:quoted} names {value:quoted}, which does not occur in {place}. Correct it, or "
        "supply such rows."
    ),
    "value-misspelt": Wording(
        "{title:quoted} names {value:quoted}, which does not occur in {place}. Did you mean "
        "{meant:quoted}?"
    ),
    "too-few-held-out": Wording(
        "Only {rows:plural:row} could be set aside to prepare the measure. Supply more rows."
    ),
    "altered-rows-unanswered": Wording(
        "The model gives no prediction for the altered rows that this measure puts to it."
    ),
}

WORDINGS = _VERDICTS | _ROWS_IN_DOUBT | _STATISTICS | _FIT
