"""Notices of the scores that measure a model on rows as they are."""

from certify.notices.wording import Wording

WORDINGS = {
    "too-few-real-rows": Wording(
        "The rows of real use are too few to tell. Supply more as deployment_data.", "blocks"
    ),
    "real-use-not-covered": Wording(
        "Too much of real use is not covered. Supply test rows like it.", "blocks"
    ),
    "real-use-partly-covered": Wording(
        "The test data does not cover {share:.2%} of real use. The upper bound takes all of that "
        "as wrong, and the estimate leaves it out."
    ),
    "real-use-covered": Wording("The test data covers all of real use."),
}
