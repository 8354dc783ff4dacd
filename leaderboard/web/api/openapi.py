"""Build the OpenAPI document from the application's declared operations."""

import inspect
import re
from typing import Any

from flask import Flask
from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaMode, models_json_schema
from werkzeug.routing import Rule

from leaderboard.web.api.operations import Attachment, Operation, ResponseSchema
from scorer.version import __version__

type Json = dict[str, Any]

ERROR_DESCRIPTIONS = {
    400: "The request is malformed.",
    401: "The token or the password is missing or wrong.",
    403: "You do not have permission.",
    404: "The resource does not exist, or is not visible to you.",
    408: "The request body timed out, and nothing was stored. Send the request again.",
    409: "The request conflicts with the competition's state, such as a closed phase or a full quota.",
    413: "The request is too large.",
    415: "The body is not JSON.",
    422: "The file or a value is not valid.",
    429: "Too many attempts. The message says how long to wait.",
    503: "The database is temporarily unavailable. Send the request again.",
}
MEDIA_TYPES = {"json": "application/json", "form": "multipart/form-data"}
_PATH_PARAMETER = re.compile(r"<(?:(\w+):)?(\w+)>")
_SCHEMAS_BY_CONVERTER = {
    "": {"type": "string", "minLength": 1},
    "id": {"type": "integer", "minimum": 0, "maximum": 999_999_999},
}


class ProblemSchema(ResponseSchema):
    """One kind of error in the input."""

    kind: str
    message: str
    examples: list[str]
    fix: str


class RefusalSchema(ResponseSchema):
    """The body of every response whose status is 400 or above."""

    message: str
    problems: list[ProblemSchema]


class _SchemaGenerator(GenerateJsonSchema):
    def normalize_name(self, name: str) -> str:
        """Return the public name of the class `name`: `TaskSchema` is published as "Task"."""
        return "State" if name == "PhaseState" else super().normalize_name(name).removesuffix("Schema")


def build_document(app: Flask) -> Json:
    operations = [
        (rule, operation)
        for rule in app.url_map.iter_rules()
        if (operation := getattr(app.view_functions[rule.endpoint], "operation", None))
    ]
    modes: dict[type[BaseModel], JsonSchemaMode] = {RefusalSchema: "serialization"}
    for _rule, operation in operations:
        for part in operation.request_schemas.keys() & MEDIA_TYPES:
            modes[operation.request_schemas[part]] = "validation"
        for return_type in operation.return_types:
            if issubclass(return_type, BaseModel):
                modes[return_type] = "serialization"
    references_by_mode, schemas = models_json_schema(
        list(modes.items()), ref_template="#/components/schemas/{model}", schema_generator=_SchemaGenerator
    )
    references = {model: reference for (model, _mode), reference in references_by_mode.items()}
    paths: Json = {}
    for rule, operation in operations:
        (method,) = (rule.methods or set()) - {"HEAD", "OPTIONS"}
        path = paths.setdefault(_PATH_PARAMETER.sub(r"{\2}", rule.rule), {})
        path[method.lower()] = _describe_operation(rule, operation, references)
    return {
        "openapi": "3.1.0",
        "info": {"title": "Podium", "version": __version__},
        "paths": paths,
        "components": {
            "schemas": {name: schema | {"title": name} for name, schema in schemas["$defs"].items()},
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }


def _describe_operation(rule: Rule, operation: Operation, references: dict[Any, Json]) -> Json:
    summary, _, description = (inspect.getdoc(operation.function) or "").partition("\n\n")
    tag, _, operation_id = rule.endpoint.removeprefix("api_").partition(".")
    path_parameters = [
        {"name": name, "in": "path", "required": True, "schema": _SCHEMAS_BY_CONVERTER[converter]}
        for converter, name in _PATH_PARAMETER.findall(rule.rule)
    ]
    entry = {
        "operationId": operation_id,
        "tags": [tag],
        "summary": summary,
        "description": " ".join(description.split()),
        "security": [{"token": []}] if operation.requires_token else [{"token": []}, {}],
        "parameters": path_parameters + _describe_query_parameters(operation.request_schemas.get("query")),
        "responses": _describe_responses(rule, operation, references),
    }
    for part in operation.request_schemas.keys() & MEDIA_TYPES:
        content = {MEDIA_TYPES[part]: {"schema": references[operation.request_schemas[part]]}}
        entry["requestBody"] = {"required": True, "content": content}
    return entry


def _describe_query_parameters(model: type[BaseModel] | None) -> list[Json]:
    schema = model.model_json_schema() if model else {}
    parameters = []
    for name, field in schema.get("properties", {}).items():
        # A query string has no null: an optional value is omitted. Enumerations are inlined.
        value_schema = field.pop("anyOf", [field])[0]
        if reference := value_schema.pop("$ref", None):
            value_schema = schema["$defs"][reference.rpartition("/")[2]] | value_schema
        parameters.append(
            {
                "name": name,
                "in": "query",
                "required": name in schema.get("required", ()),
                "description": field.pop("description", ""),
                "schema": value_schema,
            }
        )
    return parameters


def _describe_responses(rule: Rule, operation: Operation, references: dict[Any, Json]) -> Json:
    def describe_body(*models: type) -> Json:
        if Attachment in models:
            return {"content": {"application/octet-stream": {}}}
        schemas = [references[model] for model in models if model in references]
        schema = schemas[0] if len(schemas) == 1 else {"anyOf": schemas}
        return {"content": {"application/json": {"schema": schema}}} if schemas else {}

    conditions = {
        404: rule.arguments,
        **dict.fromkeys((400, 408, 413), operation.request_schemas.keys() & MEDIA_TYPES),
        415: "json" in operation.request_schemas,
        422: operation.request_schemas,
    }
    implied_statuses = [status for status, applies in conditions.items() if applies]
    responses = {
        str(status): {"description": description} | describe_body(*operation.return_types)
        for status, description in operation.success_statuses.items()
    }
    for status in sorted({401, 503, *operation.error_statuses, *implied_statuses}):
        responses[str(status)] = {"description": ERROR_DESCRIPTIONS[status]} | describe_body(RefusalSchema)
    return responses
