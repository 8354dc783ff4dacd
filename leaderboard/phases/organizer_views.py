"""Organizer pages for phases and grants."""

from flask.typing import ResponseReturnValue
from flask_wtf import FlaskForm

from leaderboard.core import clock
from leaderboard.models import Phase, TrackRow
from leaderboard.models.competitions import list_entries
from leaderboard.phases import forms, service
from leaderboard.phases.validation import has_runs
from leaderboard.policy.schedule import PhaseState, describe_ranked_run, find_grant, get_date_state
from leaderboard.teams.administration import get_team
from leaderboard.web.confirmation import require_confirmation
from leaderboard.web.context import get_db, get_viewer
from leaderboard.web.locking import optimistic_lock
from leaderboard.web.override_forms import OverrideForm, show_override_if_needed, warms_search_cache
from leaderboard.web.responses import flash_and_redirect, render_form_page
from leaderboard.web.routing import create_organizer_blueprint

blueprint = create_organizer_blueprint("manage_phases")


def _get_phase_state(phase: str) -> dict[str, object]:
    row = get_viewer().get_phase(phase)
    return {"The title": row.title, "The opening": row.opens_at, "The deadline": row.closes_at}


@blueprint.route("/new-phase", methods=["GET", "POST"])
@blueprint.route("/phases/<phase>", methods=["GET", "POST"])
@warms_search_cache
@optimistic_lock()
def edit_phase(phase: str | None = None) -> ResponseReturnValue:
    competition, row = get_viewer().competition, get_viewer().get_phase(phase) if phase else None
    titles = {
        entry.slug: f"{entry.title} (a track of {len(entry.tasks)} tasks)"
        if isinstance(entry, TrackRow)
        else entry.title
        for entry in list_entries(competition.tasks)
    }
    if row:
        form = forms.PhaseForm.from_phase(row)
    else:
        zone = competition.phases[-1].zone if competition.phases else "UTC"
        form = forms.PhaseForm({"tasks": list(titles), "zone": zone}, is_new=True)
    form.tasks.choices = titles
    if form.validate_on_submit():
        old_state = get_date_state(row, None, clock.now()) if row else PhaseState.UPCOMING
        settings, old_rule = form.get_settings(), describe_ranked_run(row) if row else None
        row = service.save_phase(get_db(), get_viewer(), settings, row, override=form.override.data)
        _confirm_effects(row, old_state, old_rule)
        dates = settings.format_dates(clock.get_zone(settings.zone))
        return flash_and_redirect(f"The phase is saved: {dates}.", "manage.show_dashboard")
    title = f"Edit {row.title}" if row else "New phase"
    return render_form_page(show_override_if_needed(form), title, "Save phase")


def _confirm_effects(phase: Phase, old_state: PhaseState, old_rule: str | None) -> None:
    """Ask before a save opens or closes the phase now, or changes which runs count.

    The prompt rolls back the uncommitted save.
    """
    new_state, sentences = get_date_state(phase, None, clock.now()), []
    if old_rule not in (None, rule := describe_ranked_run(phase)) and has_runs(get_db(), phase):
        sentences += [
            f"Runs were sent under this rule: {old_rule}",
            f"The new rule applies to them too: {rule}",
        ]
    if new_state is old_state:
        if sentences:
            require_confirmation("Change which runs count?", *sentences, button="Save the new rule")
        return
    if new_state is not PhaseState.OPEN:
        sentences.append("Teams cannot submit runs from now on, except during an extension.")
    else:
        sentences.append("Teams can submit runs from now on.")
    if old_state is PhaseState.UPCOMING:
        sentences.append(f"They get the {phase.split} texts, which cannot be undone.")
    if not phase.competition.is_public:
        sentences.append("This takes effect when the draft is opened to the public.")
    verb = "Open" if new_state is PhaseState.OPEN else "Close"
    require_confirmation(f"{verb} {phase.title} now?", *sentences, button=f"Save and {verb.lower()} it")


@blueprint.route("/phases/<phase>/close", methods=["GET", "POST"])
@warms_search_cache
@optimistic_lock(_get_phase_state)
def close_phase(phase: str) -> ResponseReturnValue:
    row, form = get_viewer().get_phase(phase), FlaskForm()
    if form.validate_on_submit():
        service.close_phase(get_db(), get_viewer(), row)
        return flash_and_redirect("The phase is closed.", "manage.show_dashboard")
    return render_form_page(
        form, f"Close {row.title}", "Close the phase", "Its deadline moves to now. Extensions remain valid."
    )


@blueprint.route("/phases/<phase>/delete", methods=["GET", "POST"])
@warms_search_cache
@optimistic_lock(_get_phase_state)
def delete_phase(phase: str) -> ResponseReturnValue:
    row, form = get_viewer().get_phase(phase), OverrideForm()
    if form.validate_on_submit():
        service.delete_phase(get_db(), get_viewer(), row, override=form.override.data)
        return flash_and_redirect("The phase is deleted.", "manage.show_dashboard")
    intro = "Its dates, quotas and extensions are deleted. Its tasks stay."
    return render_form_page(show_override_if_needed(form), f"Delete {row.title}", "Delete the phase", intro)


@blueprint.route("/phases/<phase>/grants/<id:team_id>", methods=["GET", "POST"])
@warms_search_cache
@optimistic_lock()
def edit_grant(phase: str, team_id: int) -> ResponseReturnValue:
    row, team = get_viewer().get_phase(phase), get_team(get_db(), get_viewer(), team_id)
    team_grant = find_grant(row, team)
    values = {name: getattr(team_grant, name, None) for name in ("extra_runs", "closes_at")}
    form = forms.GrantForm(values | {"zone": row.zone})
    if form.validate_on_submit():
        extra_runs, override = form.extra_runs.data or 0, form.override.data
        closes_at = form.get_timestamp("closes_at")
        service.save_grant(
            get_db(), get_viewer(), row, team, extra_runs=extra_runs, closes_at=closes_at, override=override
        )
        return flash_and_redirect("The grant is saved.", "manage_teams.show_team", team_id=team_id)
    title = f"More runs or time for {team.name}"
    return render_form_page(show_override_if_needed(form), title, "Save grant", f"In {row.title}.")
