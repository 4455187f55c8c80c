"""scipy's frozen distributions in a skops file, as `RandomizedSearchCV` holds them.

Their own types can never be reviewed: on loading, scipy runs Python source that is stored in each.
So the file's description is rewritten to keep only each distribution's name and parameters.
"""

import io
import json
import zipfile
from typing import Any

from scipy import stats

_FROZEN = ("rv_continuous_frozen", "rv_discrete_frozen", "rv_frozen")


class Distribution:
    """Stands in for a frozen distribution. A search needs it only to be trained again."""

    dist: str
    args: tuple[Any, ...]
    kwds: dict[str, Any]

    def rvs(self, random_state: Any = None) -> Any:
        if not _is_family(self.dist):
            raise ValueError("scipy has no such distribution")
        return getattr(stats, self.dist).rvs(*self.args, **self.kwds, random_state=random_state)


def _is_family(name: str) -> bool:
    return isinstance(vars(stats).get(name), stats.rv_continuous | stats.rv_discrete)


def without_scipy_code(content: bytes, schema: bytes) -> tuple[bytes, bytes]:
    """Return a skops file and its `schema.json`, with a `Distribution` for each of scipy's."""
    if b"scipy.stats._distn_infrastructure" not in schema:
        return content, schema
    schema, rewritten = json.dumps(json.loads(schema, object_hook=_replaced)).encode(), io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(rewritten, "w") as new:
        for name in dict.fromkeys(old.namelist()):
            new.writestr(name, schema if name == "schema.json" else old.read(name))
    return rewritten.getvalue(), schema


def _replaced(node: dict[str, Any]) -> dict[str, Any]:
    is_scipy = node.get("__module__") == "scipy.stats._distn_infrastructure"
    if not is_scipy or node.get("__class__") not in _FROZEN:
        return node
    attributes = node["content"]["content"]
    family = attributes["dist"]
    name = family["__class__"].removesuffix("_gen")
    if not family["__module__"].startswith("scipy.stats.") or not _is_family(name):
        return node
    attributes["dist"] = {
        "__class__": "str",
        "__module__": "builtins",
        "__loader__": "JsonNode",
        "content": json.dumps(name),
    }
    return node | {"__module__": __name__, "__class__": Distribution.__name__}
