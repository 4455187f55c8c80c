"""Score functions that other installed packages offer through an entry point.

Only the entry point with the name that a spec asks for is ever imported.
"""

from functools import cache
from importlib.metadata import entry_points

from certify.errors import InputError
from certify.formats.setup import Plugin
from certify.text import cause_of, joined, quoted

GROUP = "certify.scores"


def offered() -> list[str]:
    return [entry.name for entry in entry_points(group=GROUP)]


def load(name: str) -> None:
    entries = list(entry_points(group=GROUP, name=name))
    providers = joined(entry.dist.name for entry in entries if entry.dist)
    if len(entries) > 1:
        raise InputError(f"{providers} each offer the score {quoted(name)}. Uninstall all but one.")
    for entry in entries:
        try:
            loaded = entry.load()
        except (Exception, SystemExit) as error:
            raise InputError(
                f"The plug-in {providers} does not load ({cause_of(error)}). Mend or reinstall it."
            ) from error
        if getattr(loaded, "__name__", None) != name:
            raise InputError(
                f"The plug-in {providers} offers {quoted(name)} as {entry.value}. An entry point "
                f'must have its function\'s name: {name} = "MODULE:{name}".'
            )


@cache
def origin(module: str) -> Plugin | None:
    """None for certify's own scores."""
    package = module.partition(".")[0]
    if package == "certify":
        return None
    for entry in entry_points(group=GROUP):
        if entry.dist and entry.module.partition(".")[0] == package:
            return Plugin(name=entry.dist.name, version=entry.dist.version)
    return Plugin(name=module, version=None)
