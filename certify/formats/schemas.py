"""JSON Schemas for editors and other tools, generated from the models."""

import ast
import inspect
import json
from functools import cache
from itertools import pairwise
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from certify.formats import catalog
from certify.formats.audit import Audit
from certify.formats.base import Format
from certify.formats.certificate import Statement, StatementV1
from certify.formats.checklist import Checklist
from certify.formats.comparison import Comparison
from certify.formats.details import AuditorDetails, Details
from certify.formats.diagnosis import Diagnosis
from certify.formats.monitor import Monitor
from certify.formats.registry import StatusStatement, Trust
from certify.formats.report import Report
from certify.formats.runs import Changes
from certify.formats.scheme import Scheme
from certify.formats.spec import Spec
from certify.formats.submission import Submission
from certify.formats.target import Target

MODELS: dict[str, type[BaseModel]] = {
    "target": Target,
    "scheme": Scheme,
    "spec": Spec,
    "details": Details,
    "auditor-details": AuditorDetails,
    "checklist": Checklist,
    "report": Report,
    "statement": Statement,
    "statement-1": StatementV1,
    "status": StatusStatement,
    "trust": Trust,
    "changes": Changes,
    "comparison": Comparison,
    "diagnosis": Diagnosis,
    "monitor": Monitor,
    "audit": Audit,
    "submission": Submission,
}

_BOUNDS = {"ge": "minimum", "gt": "exclusiveMinimum", "le": "maximum", "lt": "exclusiveMaximum"}


@cache
def _field_docs(model: type) -> list[tuple[str, str]]:
    if not issubclass(model, Format):
        return []
    (definition,) = ast.parse(inspect.getsource(model)).body
    found = []
    for pair in pairwise(getattr(definition, "body", ())):
        match pair:
            case ast.AnnAssign(target=ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                found.append((name, inspect.cleandoc(text)))
    return found


class Standard(GenerateJsonSchema):
    """Says each constraint so that any validator enforces it."""

    def generate_inner(self, schema: Any) -> JsonSchemaValue:
        """Rename the bounds that pydantic gives under its own names around a validator."""
        found = super().generate_inner(schema)
        return {_BOUNDS.get(keyword, keyword): value for keyword, value in found.items()}

    def model_schema(self, schema: core_schema.ModelSchema) -> JsonSchemaValue:
        """Read the docstrings only now. On import, that would slow every command by 0.4 s."""
        found, model = super().model_schema(schema), schema["cls"]
        docs = {name: text for cls in model.__mro__[::-1] for name, text in _field_docs(cls)}
        for name, field in model.model_fields.items():
            described = found.get("properties", {}).get(field.alias or name)
            if name in docs and described is not None:
                described["description"] = docs[name]
        return found

    def function_before_schema(
        self, schema: core_schema.BeforeValidatorFunctionSchema
    ) -> JsonSchemaValue:
        """Keep a list's length limits, although it has a shorthand."""
        found, inner = super().function_before_schema(schema), schema["schema"]
        if inner["type"] == "list":
            self.update_with_validations(found, inner, self.ValidationsMapping.array)
        return found

    def tagged_union_schema(self, schema: core_schema.TaggedUnionSchema) -> JsonSchemaValue:
        """Drop `discriminator`, which is OpenAPI's. `oneOf` says it all."""
        found = super().tagged_union_schema(schema)
        found.pop("discriminator", None)
        return found

    def dict_schema(self, schema: core_schema.DictSchema) -> JsonSchemaValue:
        """Constrain the keys too. `patternProperties` ignores a key that does not match."""
        found = super().dict_schema(schema)
        for pattern, values in found.pop("patternProperties", {}).items():
            found["propertyNames"] = {**found.get("propertyNames", {}), "pattern": pattern}
            found["additionalProperties"] = values
        return found


def schema_of(model: type[BaseModel], generator: type[Standard] = Standard) -> dict[str, Any]:
    """Return the JSON Schema of a model.

    What is signed is described as it is written, without the shorthands of typed files.
    """
    signed = model in (Statement, StatementV1, StatusStatement)
    return model.model_json_schema(
        schema_generator=generator, mode="serialization" if signed else "validation"
    )


def json_schema(kind: str) -> str:
    schema: dict[str, Any] = {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        **schema_of(MODELS[kind]),
    }
    if kind == "scheme":
        schema["$defs"]["Requirement"]["properties"]["spec"]["examples"] = list(catalog.specs())
    if kind == "spec":
        schema["properties"]["property"]["enum"] = catalog.taxonomy().names()
    return json.dumps(schema, indent=2) + "\n"
