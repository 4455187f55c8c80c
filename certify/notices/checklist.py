"""What keeps a checklist item from being answered, and what its answer says."""

from certify.notices.wording import Wording

_AGAIN = 'Write a new form with "certify checklist --keep", and answer the item there.'

WORDINGS = {
    "needs-checklist": Wording(
        'Nobody has answered the checklist. Write the form with "certify checklist", have an '
        'evaluator fill it in, and add "checklist: FILE" to the target.'
    ),
    "item-absent": Wording(f"The form lacks this item. {_AGAIN}"),
    "item-reworded": Wording(f"The form answers another question than the scheme asks. {_AGAIN}"),
    "item-unanswered": Wording('The form has no answer. Write "met" or "not met" after "answer:".'),
    "item-unreadable": Wording(
        'The answer is {answer:quoted}, which settles nothing. Write "met" or "not met".'
    ),
    "item-applies": Wording(
        'The answer is "does not apply", but the scheme asks this of every model. Write "met" or '
        '"not met".'
    ),
    "item-incomplete": Wording(
        "In the form, {key:quoted} is blank or only a placeholder. Fill it in."
    ),
    "item-document-changed": Wording(
        f"The document {{name:quoted}} is not the one that the form was written for. {_AGAIN}"
    ),
    "item-other-model": Wording(
        'The form was written for another model. Write a new one with "certify checklist", and '
        "have it answered for this model."
    ),
    "item-document-missing": Wording(
        "The document {name:quoted} is missing, empty or only a placeholder, so it cannot back the "
        'answer. List the real one in the target, as "documents: {{{name}: FILE}}", and write the '
        "form again."
    ),
    "item-answered": Wording("{evaluator} answered “{result}”, on {document}: {remark}"),
    "item-answered-at": Wording(
        "{evaluator} answered “{result}”, on {document} ({place}): {remark}"
    ),
    "documents-unread": Wording(
        "The documents are there, but that is no pass, since nobody has read them for this "
        "finding. In the scheme, ask about their content with legality/checklist instead.",
        "blocks",
    ),
}
