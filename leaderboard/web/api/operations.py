"""Declare API operations. One declaration parses the request, serializes the response and documents both.

    blueprint = ApiBlueprint("boards")

    @blueprint.operation("GET /competitions/<competition>/tasks/<task>/board", error_statuses=[403])
    def show_board(task: str, query: BoardPageQuery) -> BoardSchema:
        \"\"\"A summary line, then an optional description.\"\"\"

A parameter named `query`, `json` or `form` receives that part of the request as a `RequestSchema`. The
function returns a `ResponseSchema` (or one of a union of them), an `Attachment` or None.

Function names (the operation ids), schema class names and their fields are public: do not rename them.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self, get_args, get_type_hints

from flask import Blueprint, Response, g, request
from pydantic import BaseModel, ConfigDict, ValidationError
from werkzeug.exceptions import UnsupportedMediaType

from leaderboard.core.errors import Unauthorized
from leaderboard.models import TokenPurpose, User
from leaderboard.policy import tokens
from leaderboard.policy.viewer import load_viewer
from leaderboard.web.context import get_db
from leaderboard.web.request_hooks import accept_upload, csrf
from leaderboard.web.responses import send_attachment
from scorer.errors import InputError, Problem

URL_PREFIX = "/api/v1"


class ResponseSchema(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True, json_schema_serialization_defaults_required=True)

    @classmethod
    def from_attributes(cls, source: object, **values: Any) -> Self:
        """Fill each field from `values`, or else from the attribute of `source` with the same name."""
        return cls(
            **{name: getattr(source, name) for name in cls.model_fields if name not in values} | values
        )

    def get_status_code(self) -> int:
        return 200


class RequestSchema(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)


@dataclass(frozen=True)
class Attachment:
    content: bytes
    file_name: str


@dataclass(frozen=True)
class Operation:
    function: Callable[..., Any]
    request_schemas: Mapping[str, type[BaseModel]]
    return_types: Sequence[type]
    requires_token: bool
    success_statuses: Mapping[int, str]
    error_statuses: Sequence[int]

    def handle_request(self, **arguments: Any) -> Response:
        g.user = _authenticate_request(self.requires_token)  # set first, so that no cookie is ever read
        if "competition" in g:
            g.viewer = load_viewer(get_db(), g.competition, g.user)
        for part, schema in self.request_schemas.items():
            arguments[part] = _parse_request(part, schema)
        result = self.function(**arguments)
        if result is None:
            response = Response(status=204)
            del response.content_type
            return response
        if isinstance(result, Attachment):
            return send_attachment(result.content, result.file_name)
        return Response(result.model_dump_json(), result.get_status_code(), mimetype="application/json")


class ApiBlueprint(Blueprint):
    """The operations under /api/v1 that share the OpenAPI `tag`."""

    def __init__(self, tag: str) -> None:
        super().__init__(f"api_{tag}", __name__, url_prefix=URL_PREFIX)
        csrf.exempt(self)  # a browser never sends a bearer token automatically
        self.after_request(_add_authenticate_header)

    def operation[Function: Callable[..., Any]](
        self,
        route: str,
        *,
        requires_token: bool = False,
        success_statuses: Mapping[int, str] | None = None,
        error_statuses: Sequence[int] = (),
        operation_id: str = "",
    ) -> Callable[[Function], Function]:
        """`error_statuses` lists the statuses that the route's parameters and body do not already imply."""
        method, rule = route.split()

        def register(function: Function) -> Function:
            hints = get_type_hints(function)
            schemas: dict[str, Any] = {
                part: hints[part] for part in ("query", "json", "form") if part in hints
            }
            default_statuses = {204: "Done."} if hints["return"] is type(None) else {200: "Done."}
            operation = Operation(
                function,
                schemas,
                get_args(hints["return"]) or [hints["return"]],
                requires_token,
                success_statuses or default_statuses,
                error_statuses,
            )

            def view(**arguments: Any) -> Response:
                return operation.handle_request(**arguments)

            view.operation = operation  # type: ignore[attr-defined]
            if "form" in schemas:
                view = accept_upload("run")(view)
            self.add_url_rule(rule, operation_id or function.__name__, view, methods=[method])
            return function

        return register


def get_bearer_token() -> str:
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""


def _authenticate_request(requires_token: bool) -> User | None:
    """Reject an invalid token even if none is required. Ignore other schemes, which a proxy may use."""
    if token := get_bearer_token():
        if user := tokens.find_token_user(get_db(), token, TokenPurpose.API):
            return user
        raise Unauthorized("This token is unknown or has been revoked. Log in again.")
    if requires_token:
        raise Unauthorized("Log in first, and send the header Authorization: Bearer TOKEN.")
    return None


def _parse_request(part: str, schema: type[BaseModel]) -> BaseModel:
    try:
        if part == "query":
            return schema.model_validate(request.args.to_dict())
        if part == "form":  # includes the query string, whose fields would otherwise be silently ignored
            return schema.model_validate(request.values.to_dict() | request.files.to_dict())
        if not request.is_json:
            raise UnsupportedMediaType("Send JSON, with the header Content-Type: application/json.")
        return schema.model_validate_json(request.get_data())
    except ValidationError as error:
        problems = [
            Problem("invalid_request", f"{'.'.join(map(str, detail['loc'])) or 'body'}: {detail['msg']}")
            for detail in error.errors()
        ]
        raise InputError("The request is not valid.", problems) from error


def _add_authenticate_header(response: Response) -> Response:
    if response.status_code == 401:
        response.headers["WWW-Authenticate"] = "Bearer"
    return response
