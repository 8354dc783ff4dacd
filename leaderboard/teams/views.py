"""Views for creating, joining, editing and leaving the user's own team."""

from flask import request, session
from flask.typing import ResponseReturnValue
from flask_wtf import FlaskForm

from leaderboard.accounts.views import get_verification_values
from leaderboard.core.errors import Conflict
from leaderboard.models import Questionnaire, TeamStatus
from leaderboard.policy.answers import list_questions
from leaderboard.policy.membership import get_member, list_abandoned_phases, list_inviting_teams
from leaderboard.teams import service
from leaderboard.teams.forms import AnonymityForm, NewTeamForm, TeamForm
from leaderboard.web.answer_fields import add_answer_fields, read_answer_fields
from leaderboard.web.confirmation import require_confirmation
from leaderboard.web.context import INVITATION_URL, build_absolute_url, get_db, get_settings, get_viewer
from leaderboard.web.locking import optimistic_lock
from leaderboard.web.responses import flash_and_redirect, render_page
from leaderboard.web.routing import create_competition_blueprint
from leaderboard.web.submission import get_request_url

blueprint = create_competition_blueprint("team")


@blueprint.route("/team", methods=["GET", "POST"])
@optimistic_lock()
def show_team() -> ResponseReturnValue:
    get_viewer().require_user()
    team = get_viewer().team
    # One URL serves two forms, and a stale one must not be parsed as the other.
    team_id = str(team.id) if team else ""
    if request.form.get("team_id", team_id) != team_id:
        raise Conflict("Nothing was stored: you joined or left a team after this page was loaded.")
    if team is None:
        return _render_new_team_page()
    is_disqualified = team.status is TeamStatus.DISQUALIFIED
    if is_disqualified and "name" in request.form:
        raise Conflict("Your team has been disqualified, so it can change only whether it is anonymous.")
    form = AnonymityForm(obj=team) if is_disqualified else TeamForm(obj=team)
    if form.validate_on_submit():
        if isinstance(form, TeamForm):
            service.update_team(get_db(), get_viewer(), **form.get_details())
        else:
            service.set_anonymous(get_db(), get_viewer(), form.anonymous.data)
        return flash_and_redirect("Your team's details are saved.", ".show_team")
    can_invite = not (get_viewer().is_impersonating or is_disqualified or team.withdrawn_at)
    link = build_absolute_url(".join_team", invitation=team.invitation) if can_invite else None
    removable_members = service.list_removable_members(get_viewer())
    return render_page(
        "teams/team.html", team=team, form=form, link=link, removable_members=removable_members
    )


def _render_new_team_page() -> ResponseReturnValue:
    db, viewer = get_db(), get_viewer()
    questions = list_questions(db, viewer.competition.id, Questionnaire.REGISTRATION)
    form = add_answer_fields(NewTeamForm, questions)()
    if form.validate_on_submit():
        service.create_team(
            db,
            viewer,
            form.name.data,
            form.affiliation.data,
            verified_only=get_settings().sends_mail,
            answers=read_answer_fields(request.form),
        )
        return flash_and_redirect("Your team is registered.", ".show_team")
    teams = list_inviting_teams(db, viewer.require_user())
    teams = [team for team in teams if team.competition_id == viewer.competition.id]
    return render_page("teams/new.html", form=form, inviting_teams=teams, **get_verification_values())


@blueprint.route("/join/<invitation>", methods=["GET", "POST"])
def join_team(invitation: str) -> ResponseReturnValue:
    db, viewer, form = get_db(), get_viewer(), FlaskForm()
    team, token = service.get_inviting_team(db, viewer, invitation)
    if form.validate_on_submit():
        service.join_team(db, viewer, invitation, verified_only=get_settings().sends_mail)
        return flash_and_redirect(f"You are in {team.name}.", ".show_team")
    if viewer.user is None:
        session[INVITATION_URL] = get_request_url()
    elif not (viewer.team or viewer.is_organizer or viewer.is_impersonating):
        service.save_invitation(db, viewer.user, team, invitation)
    values = get_verification_values() if viewer.user and not token else {"needs_verification": False}
    return render_page("teams/join.html", team=team, form=form, **values)


@blueprint.post("/invitations/<id:team_id>/accept")
def accept_invitation(team_id: int) -> ResponseReturnValue:
    verified_only = get_settings().sends_mail
    team = service.accept_saved_invitation(get_db(), get_viewer(), team_id, verified_only=verified_only)
    return flash_and_redirect(f"You are in {team.name}.", ".show_team")


@blueprint.post("/invitations/<id:team_id>/decline")
def decline_invitation(team_id: int) -> ResponseReturnValue:
    service.decline_invitation(get_db(), get_viewer().require_user(), team_id)
    return flash_and_redirect("The invitation is declined. Its link remains valid.", ".show_team")


def _get_own_team_state() -> dict[str, object]:
    return {"Your team": get_viewer().require_team().name}


@blueprint.post("/team/invitation")
@optimistic_lock()
def renew_invitation() -> ResponseReturnValue:
    current_invitation = get_viewer().require_team().invitation
    if request.form.get("invitation", current_invitation) != current_invitation:
        raise Conflict("Nothing was stored: the link had been replaced already. The current one is below.")
    service.renew_invitation(get_db(), get_viewer())
    return flash_and_redirect("The old link no longer works.", ".show_team")


@blueprint.post("/team/members/<id:user_id>/remove")
def remove_teammate(user_id: int) -> ResponseReturnValue:
    team = get_viewer().require_team()
    name = get_member(team, user_id).name
    consequence = "The team keeps their runs. Its invitation link changes, so they cannot rejoin."
    require_confirmation(f"Remove {name} from {team.name}?", consequence, button="Remove the member")
    service.remove_teammate(get_db(), get_viewer(), user_id, get_settings())
    return flash_and_redirect(f"{name} is no longer in the team.", ".show_team")


@blueprint.route("/team/leave", methods=["GET", "POST"])
@optimistic_lock(_get_own_team_state)
def leave_team() -> ResponseReturnValue:
    team, form = get_viewer().require_team(), FlaskForm()
    if form.validate_on_submit():
        service.leave_team(get_db(), get_viewer())
        return flash_and_redirect(f"You have left {team.name}.", "competition.show_overview")
    must_withdraw = bool(list_abandoned_phases(get_db(), team))
    return render_page("teams/leave.html", team=team, form=form, must_withdraw=must_withdraw)
