"""Whose checklist answers a body or an auditor may sign."""

from pathlib import Path

from certify.certifier.recorder import ClericalRefusal
from certify.errors import InputError
from certify.files import StrPath, digest_file
from certify.formats.checklist import CHECKLIST
from certify.formats.details import same_person
from certify.formats.setup import Setup
from certify.text import listed, quoted

_ANSWER_AGAIN = (
    "Write a blank form with certify checklist, have your evaluator fill it in, name it in the "
    "target, and assess again."
)


def require_own_answers(setup: Setup, evaluator: str | None, form: StrPath | None) -> None:
    """Refuse answers that are not the evaluator's. A vendor can type a name, so the file counts."""
    names = {item.answer.evaluator for item in setup.scoring.values() if item.answer}
    if not names:
        if form is not None:
            raise InputError("The run has no checklist answers. Leave out --checklist.")
        return
    if evaluator is None:
        raise InputError("The run has checklist answers. Say with --evaluator whose you sign.")
    if others := sorted(name for name in names if not same_person(name, evaluator)):
        raise ClericalRefusal(
            f"The checklist was answered by {listed(others)}, but you sign only the answers of "
            f"your own evaluator, {quoted(evaluator)}. {_ANSWER_AGAIN}"
        )
    if form is None:
        raise ClericalRefusal(
            f"The checklist names {quoted(evaluator)}, but anyone can type a name. Give your "
            "evaluator's own copy of the form with --checklist FILE."
        )
    if digest_file(Path(form)) != setup.files[CHECKLIST].sha256:
        raise ClericalRefusal(
            f"{form} is not the form that the run was assessed with. {_ANSWER_AGAIN}"
        )
