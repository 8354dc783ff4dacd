"""API operations on tokens and the current account."""

from pydantic import Field

from leaderboard.accounts import service
from leaderboard.policy import tokens
from leaderboard.web.api.operations import ApiBlueprint, RequestSchema, ResponseSchema, get_bearer_token
from leaderboard.web.context import get_client_ip, get_db, require_user

blueprint = ApiBlueprint("accounts")


class LoginSchema(RequestSchema):
    email: str
    password: str = Field(json_schema_extra={"format": "password"})
    name: str = Field("API", min_length=1, max_length=80)
    """The name under which your account page lists the token."""


class AccountSchema(ResponseSchema):
    email: str
    name: str


class NewTokenSchema(ResponseSchema):
    token: str
    """Returned only once: the site stores its hash. It is valid until revocation or a password change."""
    account: AccountSchema

    def get_status_code(self) -> int:
        return 201


@blueprint.operation("POST /tokens", success_statuses={201: "A new token."}, error_statuses=[409, 429])
def log_in(json: LoginSchema) -> NewTokenSchema:
    """Log in and create a token"""
    user = service.authenticate(get_db(), json.email, json.password, get_client_ip())
    token = tokens.issue_api_token(get_db(), user, json.name)
    return NewTokenSchema(token=token, account=AccountSchema.from_attributes(user))


@blueprint.operation("DELETE /tokens/current", requires_token=True)
def revoke_token() -> None:
    """Revoke the token that this request carries"""
    tokens.revoke_token(get_db(), get_bearer_token())


@blueprint.operation("GET /me", requires_token=True, operation_id="who_am_i")
def show_account() -> AccountSchema:
    """The account that the token belongs to"""
    return AccountSchema.from_attributes(require_user())
