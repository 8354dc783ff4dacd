"""Organizers' views for teams and their members."""

from flask.typing import ResponseReturnValue

from leaderboard.accounts import invitations
from leaderboard.accounts.forms import EmailForm
from leaderboard.models import Team
from leaderboard.policy.membership import get_member
from leaderboard.teams import administration
from leaderboard.teams.forms import NewTeamForm, ReadmissionForm, TeamForm
from leaderboard.teams.service import update_team
from leaderboard.web.confirmation import require_confirmation
from leaderboard.web.context import build_absolute_url, get_db, get_settings, get_viewer
from leaderboard.web.fields import ReasonForm
from leaderboard.web.locking import optimistic_lock
from leaderboard.web.responses import (
    flash_and_redirect,
    get_pagination,
    render_form_page,
    render_page,
    send_attachment,
)
from leaderboard.web.routing import create_organizer_blueprint

blueprint = create_organizer_blueprint("manage_teams")


def _get_team(team_id: int) -> Team:
    return administration.get_team(get_db(), get_viewer(), team_id)


def _get_team_status(team_id: int) -> dict[str, object]:
    team = _get_team(team_id)
    return {f"The status of {team.name}": team.status.value}


@blueprint.get("/teams")
def list_teams() -> ResponseReturnValue:
    db, organizer = get_db(), get_viewer()
    pagination = get_pagination(sum(administration.count_teams_by_status(db, organizer).values()), 100)
    return render_page(
        "manage/teams.html",
        teams=administration.list_teams(db, organizer, pagination.item_slice),
        run_counts=administration.count_runs_by_team(db, organizer),
        pagination=pagination,
        sends_mail=get_settings().sends_mail,
    )


@blueprint.get("/teams/<id:team_id>")
def show_team(team_id: int) -> ResponseReturnValue:
    return render_page("manage/team.html", team=_get_team(team_id))


@blueprint.route("/new-team", methods=["GET", "POST"])
def create_team() -> ResponseReturnValue:
    form = NewTeamForm()
    if form.validate_on_submit():
        team = administration.create_team(get_db(), get_viewer(), **form.get_details())
        return flash_and_redirect("The team is created.", ".show_team", team_id=team.id)
    intro = "For a team that sent its runs by mail, or missed the registration."
    return render_form_page(form, "Add a team", "Add team", intro)


@blueprint.route("/teams/<id:team_id>/details", methods=["GET", "POST"])
@optimistic_lock()
def edit_team(team_id: int) -> ResponseReturnValue:
    team = _get_team(team_id)
    form = TeamForm(obj=team)
    if form.validate_on_submit():
        update_team(get_db(), get_viewer(), **form.get_details(), team=team)
        return flash_and_redirect("The team's details are saved.", ".show_team", team_id=team_id)
    return render_form_page(form, f"Edit {team.name}", "Save")


@blueprint.post("/teams/<id:team_id>/member-link")
def invite_member(team_id: int) -> ResponseReturnValue:
    team = _get_team(team_id)
    secret = administration.invite_member(get_db(), get_viewer(), team)
    purpose = f"Whoever opens it first, within a week, joins {team.name}."
    return render_page(
        "link.html", link=build_absolute_url("team.join_team", invitation=secret), purpose=purpose
    )


@blueprint.route("/teams/<id:team_id>/approve", methods=["GET", "POST"])
@optimistic_lock(_get_team_status)
def approve_team(team_id: int) -> ResponseReturnValue:
    team, form = _get_team(team_id), ReadmissionForm()
    if form.validate_on_submit():
        administration.approve_team(
            get_db(), get_viewer(), team, form.reason.data or "", settings=get_settings()
        )
        return flash_and_redirect(f"{team.name} is approved.", ".list_teams")
    intro = "Its members are mailed the decision and the reason." if get_settings().sends_mail else ""
    return render_form_page(form, f"Approve {team.name}", "Approve", intro)


@blueprint.route("/teams/<id:team_id>/disqualify", methods=["GET", "POST"])
@optimistic_lock(_get_team_status)
def disqualify_team(team_id: int) -> ResponseReturnValue:
    team, form = _get_team(team_id), ReasonForm()
    if form.validate_on_submit():
        administration.disqualify_team(
            get_db(), get_viewer(), team, form.reason.data, settings=get_settings()
        )
        return flash_and_redirect(f"{team.name} is disqualified.", ".show_team", team_id=team_id)
    intro = (
        "Its runs are kept but leave the leaderboards. "
        f"Its members {'are mailed' if get_settings().sends_mail else 'see'} the reason. "
        "Approving the team again undoes this."
    )
    return render_form_page(form, f"Disqualify {team.name}", "Disqualify", intro)


@blueprint.post("/teams/<id:team_id>/members/<id:user_id>/remove")
def remove_member(team_id: int, user_id: int) -> ResponseReturnValue:
    team = _get_team(team_id)
    consequences = ["The team keeps its runs, and its invitation link changes."]
    if len(team.members) == 1:
        consequences.append(
            "It will have no member left, and stays on the leaderboards unless you withdraw it."
        )
    title = f"Remove {get_member(team, user_id).name} from {team.name}?"
    require_confirmation(title, *consequences, button="Remove the member")
    administration.remove_member(get_db(), get_viewer(), team, user_id, settings=get_settings())
    return flash_and_redirect("The member is removed.", ".show_team", team_id=team_id)


@blueprint.route("/password-link", methods=["GET", "POST"])
def create_password_link() -> ResponseReturnValue:
    form = EmailForm()
    if form.validate_on_submit():
        secret = invitations.issue_password_reset(get_db(), get_viewer(), form.email.data)
        link = build_absolute_url("links.reset_password", secret=secret)
        purpose = f"It sets a new password for {form.email.data}, once, within a day."
        return render_page("link.html", link=link, purpose=purpose)
    intro = "For a team member who has lost their password."
    return render_form_page(form, "Make a password link", "Make link", intro)


@blueprint.get("/roster.csv")
def download_roster() -> ResponseReturnValue:
    content = administration.build_roster_csv(get_db(), get_viewer())
    return send_attachment(content, f"{get_viewer().competition.slug}-roster.csv")
