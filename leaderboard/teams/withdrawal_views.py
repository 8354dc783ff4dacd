"""Pages for withdrawing a team, by one of its members or by an organizer."""

from flask.typing import ResponseReturnValue
from flask_wtf import FlaskForm

from leaderboard.teams import withdrawal
from leaderboard.teams.administration import get_team
from leaderboard.web.context import get_db, get_viewer
from leaderboard.web.locking import optimistic_lock
from leaderboard.web.responses import flash_and_redirect, render_page
from leaderboard.web.routing import create_competition_blueprint

blueprint = create_competition_blueprint("withdrawal")


def _get_withdrawal_state(team_id: int | None = None) -> dict[str, object]:
    team = get_team(get_db(), get_viewer(), team_id) if team_id else get_viewer().require_team()
    return {"The team": team.name, "Its time of withdrawal": team.withdrawn_at}


@blueprint.route("/team/withdraw", methods=["GET", "POST"])
@optimistic_lock(_get_withdrawal_state)
def withdraw_own_team() -> ResponseReturnValue:
    team, form = get_viewer().require_team(), FlaskForm()
    if form.validate_on_submit():
        withdrawal.withdraw_team(get_db(), get_viewer())
        return flash_and_redirect("Your team has withdrawn.", "team.show_team")
    return render_page("teams/withdraw.html", team=team, form=form)


@blueprint.route("/manage/teams/<id:team_id>/withdraw", methods=["GET", "POST"])
@optimistic_lock(_get_withdrawal_state)
def withdraw_team(team_id: int) -> ResponseReturnValue:
    team, form = get_team(get_db(), get_viewer(), team_id), FlaskForm()
    if form.validate_on_submit():
        withdrawal.withdraw_team(get_db(), get_viewer(), team)
        return flash_and_redirect(f"{team.name} has withdrawn.", "manage_teams.show_team", team_id=team_id)
    return render_page("teams/withdraw.html", team=team, form=form)


@blueprint.post("/manage/teams/<id:team_id>/undo-withdrawal")
@optimistic_lock(_get_withdrawal_state)
def undo_withdrawal(team_id: int) -> ResponseReturnValue:
    withdrawal.undo_withdrawal(get_db(), get_viewer(), get_team(get_db(), get_viewer(), team_id))
    return flash_and_redirect("The withdrawal is undone.", "manage_teams.show_team", team_id=team_id)
