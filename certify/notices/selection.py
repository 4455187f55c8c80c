"""Notices of comparisons, monitors and audits."""

from certify.notices.wording import Wording

WORDINGS = {
    "nothing-judged": Wording("The first row of the audit's sheet is not judged.", "blocks"),
    "judge-more": Wording(
        "After {judgements:plural:judgement} in an unbroken run, it is not settled. Judge more of "
        "the sheet, from the top.",
        "blocks",
    ),
    "sheet-used-up": Wording(
        "After {judgements:plural:judgement} in an unbroken run, it is not settled. The sheet is "
        "used up.",
        "blocks",
    ),
}
