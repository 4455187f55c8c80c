"""The formats as the browser's verifier takes them, so that it never lags behind the models."""

from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import JsonSchemaValue
from pydantic_core import core_schema

from certify.formats.base import Text
from certify.formats.bundle import Bundle
from certify.formats.certificate import Statement, StatementV1
from certify.formats.schemas import Standard, schema_of
from certify.formats.status import StatusStatement
from certify.formats.trust import Trust

_NOT_BLANK = Text.__metadata__[-1].func  # type: ignore[attr-defined]


class _Complete(Standard):
    """It also gives empty defaults, which a scheme's digest leaves out, and marks `Text`."""

    def get_default_value(self, schema: core_schema.WithDefaultSchema) -> Any:
        factory: Any = schema.get("default_factory")
        return factory() if factory else super().get_default_value(schema)

    def function_after_schema(
        self, schema: core_schema.AfterValidatorFunctionSchema
    ) -> JsonSchemaValue:
        text = {"pattern": r"[^\s\x1c-\x1f\x85]"}
        is_text = schema["function"]["function"] is _NOT_BLANK
        return {**super().function_after_schema(schema), **(text if is_text else {})}


def _bare(node: Any) -> Any:
    """Without the prose. A field that is called `title` holds a schema, and stays."""
    if isinstance(node, list):
        return [_bare(item) for item in node]
    if not isinstance(node, dict):
        return node
    return {
        key: _bare(value)
        for key, value in node.items()
        if not (key in ("title", "description") and isinstance(value, str))
    }


def browser_schemas() -> dict[str, Any]:
    models: dict[str, type[BaseModel]] = {
        "bundle": Bundle,
        "statement": Statement,
        "statement-1": StatementV1,
        "status": StatusStatement,
        "trust": Trust,
    }
    return {name: _bare(schema_of(model, _Complete)) for name, model in models.items()}
