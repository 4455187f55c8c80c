"""Notices about how a table was read, and how a model takes it.

An input that reaches the model garbled makes it look fair and stable, so a doubt about one blocks.
"""

from certify.notices.wording import Wording

_FILES = {
    "windows-1252": Wording("The table is not UTF-8, and was read as Windows-1252."),
    "one-of-several-sheets": Wording("The table is the sheet {sheet:quoted}, one of several."),
    "saved-formulas": Wording("The table has {cells:plural:formula}, read as last saved."),
    "error-cells": Wording("The table has {cells:plural:error cell}, read as last saved."),
    "formulas-without-results": Wording(
        "The table has {cells:plural:formula} with no saved result, read as blank."
    ),
    "one-of-several-frames": Wording("The table is the data frame {name:quoted}, one of several."),
    "read-as-codes": Wording("Column {column:quoted} was read as its codes: {meanings:joined}."),
    "unfinished-line": Wording("Left out the last line, which is still being written."),
    "separator-line": Wording("Skipped line 1, which names the separator."),
    "quotes-are-text": Wording("Double quotes were read as text, so that each line is one row."),
    "row-names": Wording(
        "The header is one name short, so the first column was read as row names."
    ),
    "skipped-files": Wording("Skipped {count:plural:file} in the table's folder: {names:listed}."),
    "columns-named-by-target": Wording("The columns have the names that the target gives them."),
    "markers-read-as-blank": Wording(
        "In column {column:quoted}, text that stands for no value was read as blank."
    ),
    "keys-read-as-blank": Wording(
        "Some lines lack {count:plural:key}, read as blank: {keys:listed}."
    ),
}

_COULD_BE_CASES = " That is the target's word, and cases may be left out."

_SKIPPED_ROWS = {
    "title-lines": Wording("Skipped {lines:plural:line} above the table."),
    "title-lines-could-be-cases": Wording(
        "Skipped {lines:plural:line} above the table." + _COULD_BE_CASES,
        "assumes",
        "rewritten-data",
    ),
    "units-row": Wording("Skipped line {line}, which holds units."),
    "units-row-could-be-case": Wording(
        "Skipped line {line}, which holds units." + _COULD_BE_CASES, "assumes", "rewritten-data"
    ),
    "footer-rows": Wording("Skipped {rows:plural:row} of totals or remarks at the end."),
    "footer-rows-could-be-cases": Wording(
        "Skipped {rows:plural:row} of totals or remarks at the end." + _COULD_BE_CASES,
        "assumes",
        "rewritten-data",
    ),
    "rule-line": Wording("Skipped line {line}, which underlines the header."),
    "repeated-headers": Wording(
        "Skipped {rows:plural:line} with the header again, as in files that were joined."
    ),
    "rows-between-parts": Wording(
        "Skipped {rows:plural:row} of titles, units, totals or remarks beside a repeated header."
    ),
    "columns-reordered": Wording(
        "A repeated header has the columns in another order. The rows below it were read by name."
    ),
    "quoted-lines-could-be-cases": Wording(
        "The quoted text at line {line} has lines that look like rows, and was read as one value."
        + _COULD_BE_CASES,
        "assumes",
        "rewritten-data",
    ),
    "blank-rows": Wording("Skipped {rows:plural:blank row}."),
    "blank-rows-could-be-cases": Wording(
        "Skipped {rows:plural:blank row}." + _COULD_BE_CASES, "assumes", "rewritten-data"
    ),
    "blank-rows-among-cases": Wording(
        "Skipped {rows:plural:blank row}. So many stand between the cases that they could be cases "
        "whose values were lost. Fill them in, or say what they are with read: "
        "{{blank_rows: keep}} or read: {{blank_rows: skip}}.",
        "blocks",
        "rewritten-data",
    ),
}

_OUTCOMES = {
    "spellings-merged": Wording(
        "In column {column:quoted}, {spellings:listed} were taken as one value, {name:quoted}."
    ),
    "output-never-true": Wording(
        "The recorded output {outputs:listed} is no row's true outcome. It is taken as a wrong "
        "answer."
    ),
    "output-marks-failure": Wording(
        "The recorded output {outputs:listed} looks like a failure of the model, and not like a "
        "decision. Leave those cells blank, so that they count in the worst way.",
        "blocks",
    ),
    "outcomes-mark-missing": Wording(
        "Both the true outcomes and the recorded outputs hold {outcomes:either}, which looks like "
        "a code for a missing value, and would count as a right prediction. Leave those cells "
        "blank, so that they count in the worst way.",
        "blocks",
        "codes-are-values",
    ),
    "placeholder-as-outcome": Wording(
        "In column {column:quoted}, {outcomes:either} looks like a word for a missing value, and "
        "would count as an outcome. Leave those cells blank, so that they count in the worst way.",
        "blocks",
        "codes-are-values",
    ),
    "codes-kept-apart": Wording(
        "In column {column:quoted}, {spellings:listed} are one number, but were taken as different "
        "outcomes."
    ),
    "outcome-never-predicted": Wording(
        "The model never answers {outcomes:either}, the true outcome of {rows:plural:row}. That is "
        "taken as an outcome of its own."
    ),
    "classes-mixed-up": Wording(
        "The prediction {outcome:quoted} is right less often than a guess would be, so the classes "
        "seem to be mixed up. Under classes, list them in the order of the model's outputs.",
        "blocks",
    ),
    "probability-of-other-class": Wording(
        "The decision {outcome:quoted} is right less often than a guess would be, so the recorded "
        "scores seem to point the other way. Say which are good, with favorable_scores: high or "
        "low.",
        "blocks",
    ),
    "direction-not-stated": Wording(
        "Nothing shows which way the scores in column {column:quoted} point. The figures take high "
        "scores as {key}, and are wrong if low ones are. Add {key}_scores: high or "
        "{key}_scores: low.",
        "blocks",
    ),
    "score-of-other-class": Wording(
        "The decision {outcome:quoted} is right less often than a guess would be, so the recorded "
        "scores seem to point the other way. Say which mean positive, with positive_scores: high "
        "or low.",
        "blocks",
    ),
    "label-marks-missing": Wording(
        "In column {column:quoted}, {outcomes:either} looks like a code for a missing outcome, "
        "which takes rows out of their true class. Leave those cells blank, so that they count in "
        "the worst way.",
        "blocks",
        "labels-missing-at-random",
    ),
}


def _doubt(text: str) -> Wording:
    return Wording(text, "blocks", "inputs-as-in-use")


def _stated(text: str) -> Wording:
    return Wording(text, "assumes", "inputs-as-in-use")


_INPUTS = {
    "inputs-by-name": Wording(
        "The model does not name its inputs. It was given {columns:listed:30}."
    ),
    "input-order-guessed": _doubt(
        "The model does not name its inputs. It was given {columns:listed:30}, in that order. List "
        'them in the order of training, as "features: [a, b]".'
    ),
    "numbers-as-text": _doubt(
        "In column {column:quoted}, the model was given numbers as text. Save them as numbers, or "
        "if it was trained on text, list the column under read: {{text: [COLUMN]}}."
    ),
    "flags-as-text": _doubt(
        "In column {column:quoted}, the model was given true and false as text. Save them as truth "
        "values, or if it was trained on text, list the column under read: {{text: [COLUMN]}}."
    ),
    "text-as-stated": _stated(
        "In column {column:quoted}, the model was given numbers as text, as the target asks."
    ),
    "column-as-text": _doubt(
        "In column {column:quoted}, row {row} (from 0) holds no number, so the model was given the "
        "whole column as text. Correct it, or leave it blank."
    ),
    "spaces-in-input": _doubt(
        "In column {column:quoted}, some values have spaces around them, which the model was given "
        "too. If it was trained without them, add read: {{trim: true}}."
    ),
    "text-is-harmless": Wording(
        "In column {column:quoted}, the model was given text that looks like numbers or truth "
        "values. It refuses those, or gives the same predictions for them."
    ),
    "spaces-are-harmless": Wording(
        "In column {column:quoted}, some values have spaces around them. Removing those with read: "
        "{{trim: true}} changed none of the predictions that were compared."
    ),
    "values-respelled": Wording(
        "In column {column:quoted}, {rows:plural:value} had to be respelled to match the model's "
        "categories."
    ),
    "few-unseen-values": Wording(
        "In column {column:quoted}, the model was not trained on the value of {rows:plural:row}."
    ),
    "many-unseen-values": _doubt(
        "In column {column:quoted}, the model was not trained on the value of {rows:plural:row}. "
        "That could hide the column's influence. Write the values as they were in training."
    ),
    "few-unseen-in-encoder": Wording(
        "The model was not trained on some of the values in {column:quoted}."
    ),
    "many-unseen-in-encoder": _doubt(
        "The model was not trained on {share:.0%} of the values in {column:quoted}. That could "
        "hide the column's influence. Write the values as they were in training."
    ),
    "input-constant": _doubt(
        "Column {column:quoted} is the same in every row, so its influence cannot show. Supply "
        "rows with other values."
    ),
    "rare-categories-untried": Wording(
        "The data lacks {values:,} of the values that the model knows for {column:quoted}, as a "
        "sample does where values are rare."
    ),
    "categories-untried": _doubt(
        "The data lacks {values:,} of the values that the model knows for {column:quoted}, so "
        "their influence cannot show. Supply rows with those values."
    ),
    "input-copies-label": _doubt(
        "The model's input {column:quoted} matches the true outcome one to one, so the model is "
        "told what it should predict. In real use that is not known. Train it without that column."
    ),
    "input-in-other-case": _doubt(
        "Column {column:quoted} sways the model only once its letter case is changed. Write the "
        "values as they were in training."
    ),
    "input-without-effect": _stated(
        "The endpoint takes column {column:quoted}, but its values changed none of the predictions "
        "that were compared. It may know them under other names."
    ),
    "dates-as-numbers": _doubt(
        "Column {column:quoted} sways the model only once its numbers are read as a spreadsheet's "
        "dates. Save them as dates, such as 2024-01-31."
    ),
    "input-as-dates": Wording("The model was given column {column:quoted} as dates."),
    "input-as-iso-text": Wording(
        "The model was given column {column:quoted} as text like 2024-01-31."
    ),
}

_MODELS = {
    "endpoint": Wording(
        "The model was reached at an endpoint. This binds the responses that the endpoint gave, "
        "not the model behind it, which was not examined and can change at any time."
    ),
    "missing-value-stated": _stated(
        "As the target asks, the model took {number:amount} as a missing value."
    ),
    "category-codes-stated": _stated("The target states the model's codes of {columns:listed}."),
    "offset-stated": _stated(
        "As the target asks, {columns:listed} was added to the model's raw score."
    ),
    "exposure-stated": _stated(
        "As the target asks, the logarithm of {column:quoted} was added to the model's raw score."
    ),
    "no-offset-stated": _stated("The target states that the model takes no offset."),
    "sensitive-features": Wording(
        "The model has thresholds for each group of {columns:listed}, so that is an input."
    ),
    "sensitive-codes": _stated(
        "The model has thresholds for each of some codes, which were taken to be those of "
        "{columns:listed}. So that is an input."
    ),
    "predicts-at-random": Wording(
        "The model predicts at random. Each row got one draw from the run's seed, and kept it "
        "when its inputs were changed."
    ),
    "likely-missing-value": _doubt(
        "The data holds {number}, and the model's predictions depend on whether that stands for no "
        "value. If it was trained with missing={number}, add missing_value: {number}."
    ),
    "best-round-guessed": Wording(
        "The model was run with its best {best:,} rounds of {rounds:,}, though Booster.predict "
        "uses all unless told otherwise. Say which it is in use, with early_stopping: true or "
        "false.",
        "blocks",
    ),
    "other-library-version": Wording(
        "The model was saved with {library} {saved} and run with {used}. Its predictions may "
        "differ from those that it gives in production. Assess it with {library} {saved} "
        "installed.",
        "blocks",
        "same-answers-across-versions",
    ),
    "modules-not-covered": Wording(
        "The model runs code from {modules:listed}, which is neither installed nor covered by its "
        "digest, and so could change unnoticed. Put that code beside the model's file.",
        "blocks",
        "same-answers-across-versions",
    ),
    "previous-model-modules": Wording(
        "Together with the modules beside it, the previous model has the digest {sha256}."
    ),
    "compatible-library-version": Wording(
        "The model was saved with {library} {saved} and run with {used}, which reads such files."
    ),
}

_MEDIA = {
    "few-texts-cut": Wording(
        "Of {rows:plural:inspected row}, {cut:,} had more than the model's {tokens:,} tokens. It "
        "was given only their beginning."
    ),
    "many-texts-cut": _doubt(
        "Of {rows:plural:inspected row}, {cut:,} had more than the model's {tokens:,} tokens. It "
        "was given only their beginning, so a change to the rest cannot show. Supply the texts as "
        "the model gets them in use."
    ),
    "image-paths": _doubt(
        "The model is given each image's path, so a file's name could sway it. Supply a model that "
        "reads only the pixels."
    ),
    "image-paths-are-harmless": Wording(
        "The model is given each image's path, so a file's name could sway it. Under other names, "
        "{images:plural:image} got the same predictions."
    ),
    "bright-pixels-clipped": _doubt(
        "In {images:plural:inspected 16-bit image}, the highest value is {highest:,}. All above "
        "{white:,} was taken as white. Check white under preprocess."
    ),
    "boxes-without-area": Wording(
        "Of the boxes, {rows:plural:row} had no area, and marked nothing."
    ),
}

_REGRESSIONS = {
    "needs-other-version": Wording(
        'It needs another version. Add "previous_model: FILE" or "train_data: FILE" to the target.'
    ),
    "needs-named-version": Wording('It needs another version. Add "{key}: FILE" to the target.'),
    "previous-is-same-model": Wording(
        "previous_model is the model itself. Name the version before it."
    ),
    "versions-differ-in-task": Wording("One version gives classes and the other numbers."),
    "cannot-retrain": Wording(
        'A model of this kind cannot be trained again here. Add "previous_model: FILE" to the '
        "target."
    ),
    "part-is-not-retrained": Wording(
        "A part of the model is frozen or was fitted beforehand, so training it again would show "
        'nothing about that part. Add "previous_model: FILE" to the target.'
    ),
    "retraining-learns-nothing": Wording(
        "The model comes out the same whatever outcomes it is trained on, so training it again "
        'shows nothing. Add "previous_model: FILE" to the target.'
    ),
    "retraining-failed": Wording(
        "The model could not be trained again on train_data. Supply rows that it can learn from, "
        'or add "previous_model: FILE" to the target.'
    ),
    "compared-with-previous": Wording(
        "The earlier version is {name}, and the later is this model."
    ),
    "compared-with-retrained": Wording(
        "The earlier version is this model. The later was trained by the same recipe on "
        "{rows:plural:random row} of the training data's {total:,}."
    ),
}

WORDINGS = _FILES | _SKIPPED_ROWS | _OUTCOMES | _INPUTS | _MODELS | _MEDIA | _REGRESSIONS
