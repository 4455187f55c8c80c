"""Notices of the scores that measure a model on rows as they are."""

from certify.notices.wording import Wording

_PERFORMANCE = {
    "errors-beyond-cap": Wording(
        "The average error misses the limit, but no bound can show that while errors are cut off "
        "at {cap:amount}. The scheme needs a higher cap to settle this.",
        "blocks",
    ),
    "errors-reach-cap": Wording(
        "{rows:plural:row} reached the cap of {cap:amount}. The estimate and the upper bound count "
        "those errors in full."
    ),
    "errors-reach-relative-cap": Wording(
        "{rows:plural:row} reached the cap of {cap:percent}. The estimate and the upper bound "
        "count those errors in full."
    ),
    "errors-at-zero": Wording(
        "For {rows:plural:row}, the true value is or may be 0 and the prediction is not, so the "
        "error has no percentage. The figures count it as the cap. The scheme needs "
        '"with: {{floor: ...}}", the least amount to divide by, or another measure of error.',
        "blocks",
    ),
    "true-values-equal": Wording(
        "All the true values are equal, so no model can be shown to beat a constant. Supply rows "
        "with other true values.",
        "blocks",
    ),
    "spread-of-true-values": Wording(
        "The spread is {spread:amount}: the true values lie that far from their mean, on average."
    ),
    "no-groups-examined": Wording(
        "The target names no protected attribute, so this shows nothing about any group."
    ),
    "probabilities-of-own-prediction": Wording(
        "The probabilities are those that the model gives its own prediction."
    ),
    "probabilities-of": Wording("The probabilities are those of {classes:listed}."),
}

_PROJECTION = {
    "needs-real-use": Wording(
        'Nothing describes real use. Add to the target "deployment_data: FILE", or a line like '
        '"deployment_mix: {{sex: {{Female: 0.5, Male: 0.5}}}}".'
    ),
    "needs-deployment-mix": Wording(
        "Nothing describes real use. Add to the target a line like "
        '"deployment_mix: {{sex: {{Female: 0.5, Male: 0.5}}}}".'
    ),
    "mix-repeats-group": Wording("deployment_mix names one group twice. Remove one."),
    "mix-groups-absent": Wording("The test data has no rows of {groups:either}."),
    "declared-mix": Wording(
        "This assumes that real use differs from the test data only in its mix of "
        "{attribute:quoted}, as the vendor declares it.",
        "assumes",
        "modelled-shift",
    ),
    "fitted-weights": Wording(
        "The weights were fitted to {rows:plural:row} of real use. A shift that the fit misses, or "
        "other outcomes for like inputs, would go unseen. Labelled rows from real use would show "
        "both.",
        "blocks",
        "modelled-shift",
    ),
    "table-too-small": Wording("{table} needs {least:,} rows, but has {rows:,}."),
    "real-use-unlike-test-data": Wording(
        "No row of deployment_data resembles the test data. Supply rows like it."
    ),
    "too-few-real-rows": Wording(
        "The rows of real use are too few to tell. Supply more as deployment_data.", "blocks"
    ),
    "real-use-not-covered": Wording(
        "Too much of real use is not covered. Supply test rows like it.", "blocks"
    ),
    "real-use-partly-covered": Wording(
        "The test data does not cover {share:.1%} of real use. The upper bound takes all of that "
        "as wrong, and the estimate leaves it out."
    ),
    "real-use-covered": Wording("The test data covers all of real use."),
}

_PRIVACY = {
    "too-few-members": Wording(
        "train_data needs {least:,} rows that are no copies of each other, but has {rows:,}."
    ),
    "too-few-rows-for-attack": Wording(
        "Too few rows have both a prediction and a true outcome to learn an attack."
    ),
    "too-few-outsiders": Wording(
        "The test data is too small to show that an attack accuses almost no outsider. Supply "
        "about {least:,} rows, with the true outcomes as common as in train_data.",
        "voids",
    ),
    "outsiders-unlabelled": Wording(
        "{share:.1%} of the test rows have no true outcome, which may have kept the attack from "
        "learning. Supply their outcomes.",
        "blocks",
        "labels-missing-at-random",
    ),
    "attack-tried": Wording(
        "Each scored row stands for one training row. The attack's threshold was set on "
        "{outsiders:plural:test row}."
    ),
    "needs-model-file": Wording("It reads the model's file, and an endpoint does not show that."),
    "rows-stored-in": Wording("Training rows were found in {places:listed:3}."),
    "contents-unread": Wording(
        "{places:listed:3} could not be searched for training rows. Remove from the model's "
        "folder what the model does not need, and supply the rest unpacked.",
        "blocks",
    ),
}

_TESTABILITY = {
    "loaded-again": Wording("The model was also loaded again, in a new process."),
    "not-loaded-again": Wording(
        "The model has no file, so it was not loaded again. A change on restarting is not covered."
    ),
    "no-room-to-load-again": Wording(
        "There is no memory to load the model a second time. Raise --model-memory, or use a larger "
        "machine.",
        "blocks",
    ),
    "too-few-test-cases": Wording(
        "The scheme asks for {least:plural:distinct test case}, but there are {cases:,}."
    ),
    "test-cases-pass": Wording("Of {cases:plural:test case} by the vendor, the model passes all."),
    "test-cases-fail": Wording(
        "Of {cases:plural:test case} by the vendor, the model fails {names:listed}."
    ),
    "many-test-cases-fail": Wording(
        "Of {cases:plural:test case} by the vendor, the first that fail are {names:listed}."
    ),
    "constant-passes-cases": Wording(
        "One prediction would meet all the test cases, so a constant model would pass them too. "
        "Add a case that expects another prediction.",
        "blocks",
    ),
    "timed-images-may-be-cached": Wording(
        "The timed images are not new to the model, so it may answer them from a cache. Supply "
        "it as a torch, ONNX or Hugging Face file.",
        "blocks",
    ),
}

WORDINGS = _PERFORMANCE | _PROJECTION | _PRIVACY | _TESTABILITY
