"""Notices about a second table that is joined to the data. None quotes a key, which is personal."""

from certify.notices.wording import Wording

WORDINGS = {
    "join-unmatched": Wording(
        "The joined table has no match for {rows:plural:row} of the data. They stay, and get no "
        "values from it."
    ),
    "join-unused": Wording(
        "No row of the data matches {rows:plural:row} of the joined table, which played no part."
    ),
    "join-repeats": Wording(
        "The joined table repeats a key in {rows:plural:row}. Each key was joined once."
    ),
    "join-conflicts": Wording(
        "Rows of the joined table that share a key differ in {columns:listed}, which is blank for "
        "those keys."
    ),
    "join-respelled": Wording(
        "The key of {rows:plural:row} matches the joined table's only without regard to letter "
        "case, spacing or zeros."
    ),
    "join-in-both": Wording("Both tables have {columns:listed}. The data's own values were used."),
    "join-filled": Wording(
        "Both tables have {column:quoted}. The joined one filled {rows:plural:blank} in the data."
    ),
    "joined-inputs": Wording("The model takes {columns:listed} from the joined table."),
    "joined-inputs-blank": Wording(
        "The model takes {columns:listed} from the joined table, which has no match for "
        "{rows:plural:row}. So it gets blanks there that it may not get in use. Add those rows to "
        "the joined table.",
        "blocks",
        "inputs-as-in-use",
    ),
}
