"""JSON Schemas for editors and other tools, generated from the models."""

import json
from typing import Any

from pydantic import BaseModel

from certify.formats import catalog
from certify.formats.audit import Audit
from certify.formats.certificate import Details, Statement
from certify.formats.changes import Changes
from certify.formats.comparison import Comparison
from certify.formats.monitor import Monitor
from certify.formats.report import Report
from certify.formats.scheme import Scheme
from certify.formats.spec import Spec
from certify.formats.status import StatusStatement
from certify.formats.target import Target
from certify.formats.trust import Trust

MODELS: dict[str, type[BaseModel]] = {
    "target": Target,
    "scheme": Scheme,
    "spec": Spec,
    "details": Details,
    "report": Report,
    "statement": Statement,
    "status": StatusStatement,
    "trust": Trust,
    "changes": Changes,
    "comparison": Comparison,
    "monitor": Monitor,
    "audit": Audit,
}


def json_schema(kind: str) -> str:
    schema: dict[str, Any] = {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        **MODELS[kind].model_json_schema(),
    }
    if kind == "scheme":
        schema["$defs"]["Requirement"]["properties"]["spec"]["examples"] = list(catalog.specs())
    if kind == "spec":
        schema["properties"]["property"]["enum"] = catalog.taxonomy().names()
    return json.dumps(schema, indent=2) + "\n"
