"""A dossier's last part: how the figures come about, and the digests that pin the run down."""

from certify.dossier.blocks import Fact, Facts, Line, Piece, Section, line, paragraph, titled
from certify.dossier.figures import exact, rounded
from certify.formats.report import Report
from certify.formats.scheme import ResolvedScheme
from certify.formats.setup import Setup
from certify.text import joined, plural


def method(setup: Setup) -> Section:
    scheme = setup.scheme
    blocks = [titled("The scheme.", scheme.description)] if scheme.description else []
    blocks.append(
        titled(
            "Plausible range.",
            "Each row of the test data is one case. Another sample of cases would give somewhat "
            "different figures, so each figure comes with a lower and an upper bound. Each bound "
            f"on its own holds with {exact(scheme.confidence)} confidence.",
        )
    )
    if any(item.limit for item in scheme.requirements):
        blocks.append(
            titled(
                "Verdicts.",
                "A requirement passes if its whole range meets the limit, fails if its whole range "
                "misses it, and is otherwise inconclusive. The model passes only if every limit is "
                f"met. So a model that really misses a limit has at most a {exact(scheme.alpha)} "
                "chance of passing. The chance of a wrong failure grows with the number of "
                "requirements and attributes.",
            )
        )
    blocks += [
        titled(
            "What is assumed.",
            "The rows are independent of each other, and represent the cases that the model meets "
            "in real use. The confidence holds per attempt: it is weakened if samples, seeds or "
            "models were tried until the result looked good, and this dossier cannot show whether "
            "they were.",
            _overlap(setup),
        ),
        titled(
            "Rows in doubt.",
            "A row that lacks an answer, a true outcome, a group or a unit counts in the way that "
            "is worst for each bound, unless an assumption beside the verdict says otherwise.",
        ),
        titled("Conditions on the data.", *_conditions(scheme)),
        titled("For statisticians.", *_bounds(setup)),
    ]
    return Section("Method", blocks)


def _overlap(setup: Setup) -> str:
    rows = setup.independence.in_training
    if rows is None:
        return (
            "No training data was supplied, so it was not checked whether the model was trained on "
            "these rows."
        )
    if not rows:
        return (
            "The test data was compared with the training data, and no overlap beyond chance was "
            "found."
        )
    return (
        f"About {plural(rows, 'row')} of the test data "
        f"({rounded(rows / setup.independence.drawn)}) also occurred in the training data, beyond "
        "what chance explains. A pass has to hold without them too."
    )


def _conditions(scheme: ResolvedScheme) -> list[str]:
    rules = scheme.conditions
    said = [
        f"At most {exact(rules.max_unlabelled)} of the rows may lack a true outcome where one is "
        f"needed, and at most {exact(rules.max_train_overlap)} may be in the training data."
    ]
    if rules.max_duplicates is not None:
        said.append(f"At most {exact(rules.max_duplicates)} may be duplicates.")
    if rules.forbidden_assumptions:
        said.append(f"No verdict may assume {joined(rules.forbidden_assumptions, word='or')}.")
    if rules.min_rows > 1:
        said.append(f"There must be at least {rules.min_rows:,} rows.")
    if rows := rules.exclude_groups_under_rows:
        said.append(f"Groups of fewer than {rows:,} rows are not compared.")
    if share := rules.exclude_groups_under_share:
        said.append(f"Groups with under {exact(share)} of the rows are not compared.")
    if rules.exclude_unknown_groups:
        said.append("Rows whose group was not recorded are not compared.")
    return said


def _bounds(setup: Setup) -> list[str]:
    used = {spec.statistic for spec in setup.scheme.specs.values()}
    said = ["Bounds are one-sided. Those on shares are Clopper-Pearson bounds."]
    if used & {"group_ratio", "group_gap", "group_gaps"}:
        said.append(
            "Those between groups are melded bounds (Fay, Proschan and Brittain, 2015) for the "
            "worst ordered pair; the one on the unfavorable side takes α, and the other α divided "
            "by the number of ordered pairs. Where several attributes are judged in turn, the "
            "figures are those of the worst."
        )
    if any(scoring.judged_at_rate for scoring in setup.scoring.values()):
        said.append(
            "Where people judged a few rows, those were drawn with known probabilities, and the "
            "bounds come from a betting test that holds whenever the judging stops."
        )
    if used & {"mean", "each_mean", "each_bias"}:
        said.append(
            "Those on means come from a mixture of constant bets (Waudby-Smith and Ramdas)."
        )
    if "each_band" in used:
        said.append(
            "Those on calibration are Clopper-Pearson bounds on each band’s outcomes, given its "
            "probabilities. They cover more bands than are listed."
        )
    if "projected_share" in used:
        said.append("Those on projections are melded from each kind’s Clopper-Pearson bounds.")
    if "concordance" in used:
        said.append(
            "Those on a ranking are Hoeffding’s, for as many pairs as the smaller side has rows."
        )
    if used & {"worst_share", "each_share", "each_mean", "each_bias", "each_band"}:
        said.append(
            "For the worst of several parts, the bound that declares a failure takes α divided by "
            "their number."
        )
    return said


def digests(report: Report) -> Section:
    setup, scheme = report.setup, report.setup.scheme
    facts: list[Fact] = []
    if model := setup.model:
        facts.append(("Recorded responses" if model.is_endpoint else "Model", _code(model.sha256)))
    for name, table in (("Test data", setup.data), ("Training data", setup.train_data)):
        if table:
            images = line(table.sha256 and table.table_sha256 and ", with its images")
            facts.append((name, _code(table.sha256) + images))
    for key, file in setup.files.items():
        heading = key.replace("documents.", "Document ").replace("_", " ").capitalize()
        digest = _code(file.sha256) if file.sha256 else line("in memory, so it has none")
        facts.append((heading, line(f"{file.name}: ") + digest))
    facts.append((f"Scheme {scheme.id}", _code(scheme.digest)))
    facts += [(f"It extends {item.id}", _code(item.sha256)) for item in scheme.ancestry]
    facts += [
        (f"Evidence {number}", _code(report.evidence[f"evidence/{finding.requirement}.parquet"]))
        for number, finding in enumerate(report.findings, 1)
    ]
    device = "GPU" if setup.device == "cuda" else "CPU"
    facts += [
        ("Run", line(f"{setup.assessed_at:%Y-%m-%d %H:%M %Z}, seed {setup.seed}, on the {device}")),
        ("Software", line(", ".join(map(" ".join, setup.software.items())))),
    ]
    lead = paragraph(
        "A SHA-256 digest is a fingerprint: any change to a file changes it.",
        Piece("certify replay", "code"),
        "computes the evidence again from the model and the data.",
    )
    return Section("Digests", [lead, Facts(facts)], short=True)


def _code(digest: str | None) -> Line:
    return line(Piece(digest, "code") if digest else "In memory, so it has none")
