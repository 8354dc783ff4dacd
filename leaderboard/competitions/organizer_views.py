"""Organizer pages: the dashboard, settings, Markdown pages, co-organizers and the audit log."""

from flask import redirect, request, session, url_for
from flask.typing import ResponseReturnValue
from flask_wtf import FlaskForm

from leaderboard.accounts import invitations
from leaderboard.competitions import bundles, deletion, forms, service
from leaderboard.phases.service import is_in_use
from leaderboard.policy import audit_log
from leaderboard.tasks import findings
from leaderboard.teams import administration
from leaderboard.web.confirmation import require_confirmation
from leaderboard.web.context import build_absolute_url, get_db, get_viewer
from leaderboard.web.locking import optimistic_lock
from leaderboard.web.override_forms import OverrideForm, show_override_if_needed, warms_search_cache
from leaderboard.web.responses import (
    flash_and_redirect,
    get_pagination,
    render_form_page,
    render_page,
    send_attachment,
)
from leaderboard.web.routing import create_organizer_blueprint

blueprint = create_organizer_blueprint("manage")


@blueprint.get("/")
def show_dashboard() -> ResponseReturnValue:
    db, organizer = get_db(), get_viewer()
    run_counts = administration.count_runs_by_team(db, organizer)
    return render_page(
        "manage/dashboard.html",
        team_counts=administration.count_teams_by_status(db, organizer),
        run_count=sum(count for team_id, count in run_counts.items() if team_id),
        phases_in_use=[phase for phase in organizer.competition.phases if is_in_use(db, phase)],
        report=findings.check_competition(db, organizer),
        is_deletable=deletion.get_deletion_blocker(db, organizer.competition) is None,
    )


@blueprint.route("/settings", methods=["GET", "POST"])
@optimistic_lock()
def edit_settings() -> ResponseReturnValue:
    form = forms.SettingsForm(obj=get_viewer().competition)
    if form.validate_on_submit():
        service.update_settings(get_db(), get_viewer(), form.get_settings())
        return flash_and_redirect("The settings are saved.", ".show_dashboard")
    return render_form_page(form, "Settings", "Save")


def _get_competition_state() -> dict[str, object]:
    return {"The title": get_viewer().competition.title, "Public": get_viewer().competition.is_public}


@blueprint.route("/public", methods=["GET", "POST"])
@warms_search_cache
@optimistic_lock(_get_competition_state)
def set_public() -> ResponseReturnValue:
    """GET shows a draft's findings. If it has none, the dashboard's button posts here directly."""
    form = OverrideForm()
    if form.validate_on_submit():
        is_public = request.form.get("public") == "yes"
        service.set_public(get_db(), get_viewer(), is_public, override=form.override.data)
        state = "public" if is_public else "a draft again"
        return flash_and_redirect(f"The competition is {state}.", ".show_dashboard")
    report = findings.check_competition(get_db(), get_viewer())
    form = show_override_if_needed(form, is_needed=bool(report.blocking_leaks))
    return render_page("manage/open.html", report=report, form=form)


@blueprint.route("/rename", methods=["GET", "POST"])
@optimistic_lock()
def rename_competition() -> ResponseReturnValue:
    form = forms.RenameForm(obj=get_viewer().competition)
    if form.validate_on_submit():
        service.rename_competition(get_db(), get_viewer(), form.slug.data)
        slug = get_viewer().competition.slug
        return flash_and_redirect("The draft is renamed.", ".show_dashboard", competition=slug)
    return render_form_page(form, "Rename the draft", "Rename", "Its title is under Settings.")


@blueprint.route("/delete", methods=["GET", "POST"])
@optimistic_lock(_get_competition_state)
def delete_competition() -> ResponseReturnValue:
    form, title = FlaskForm(), get_viewer().competition.title
    if form.validate_on_submit():
        deletion.delete_competition(get_db(), get_viewer())
        return flash_and_redirect(f"{title} is deleted.", "home.show_home")
    intro = "Its tasks with their labels, its phases, pages, baselines and log are deleted permanently."
    return render_form_page(form, f"Delete {title}", "Delete the draft", intro)


@blueprint.get("/texts")
def list_pages() -> ResponseReturnValue:
    return render_page("manage/pages.html")


@blueprint.route("/new-page", methods=["GET", "POST"])
@blueprint.route("/pages/<slug>", methods=["GET", "POST"])
@optimistic_lock()
def edit_page(slug: str | None = None) -> ResponseReturnValue:
    page = service.get_page(get_viewer(), slug) if slug else None
    form = forms.PageForm(obj=page, is_new=page is None)
    if form.validate_on_submit():
        service.save_page(get_db(), get_viewer(), form.slug.data, form.title.data, form.body.data, page=page)
        return flash_and_redirect("The page is saved.", ".list_pages")
    return render_form_page(form, "Edit the page" if page else "New page", "Save")


def _get_page_state(slug: str) -> dict[str, object]:
    page = service.get_page(get_viewer(), slug)
    return {"The title": page.title, "The text": page.body}


@blueprint.route("/pages/<slug>/delete", methods=["GET", "POST"])
@optimistic_lock(_get_page_state)
def delete_page(slug: str) -> ResponseReturnValue:
    page, form = service.get_page(get_viewer(), slug), FlaskForm()
    if form.validate_on_submit():
        service.delete_page(get_db(), get_viewer(), slug)
        return flash_and_redirect("The page is deleted.", ".list_pages")
    return render_form_page(form, f"Delete {page.title}", "Delete the page", "This cannot be undone.")


@blueprint.route("/announce", methods=["GET", "POST"])
def add_announcement() -> ResponseReturnValue:
    form = forms.AnnouncementForm()
    if form.validate_on_submit():
        service.add_announcement(get_db(), get_viewer(), form.title.data, form.body.data)
        return flash_and_redirect("The announcement is on the overview.", ".list_pages")
    return render_form_page(form, "New announcement", "Announce")


@blueprint.post("/announcements/<id:announcement_id>/delete")
def delete_announcement(announcement_id: int) -> ResponseReturnValue:
    title = service.get_announcement(get_viewer(), announcement_id).title
    require_confirmation(f"Delete “{title}”?", "This cannot be undone.", button="Delete the announcement")
    service.delete_announcement(get_db(), get_viewer(), announcement_id)
    return flash_and_redirect("The announcement is deleted.", ".list_pages")


@blueprint.post("/organizers/link")
def invite_organizer() -> ResponseReturnValue:
    secret = invitations.invite_organizer(get_db(), get_viewer())
    link = build_absolute_url("links.accept_invitation", secret=secret)
    purpose = "Whoever opens it first, within a week, becomes an organizer and can read the hidden labels."
    return render_page("link.html", link=link, purpose=purpose)


@blueprint.post("/organizers/<id:user_id>/remove")
def remove_organizer(user_id: int) -> ResponseReturnValue:
    for user in get_viewer().competition.organizers:
        if user.id == user_id:
            consequence = "They can no longer manage the competition or read its hidden labels."
            require_confirmation(f"Remove {user.name}?", consequence, button="Remove the organizer")
    invitations.remove_organizer(get_db(), get_viewer(), user_id)
    return flash_and_redirect("The organizer is removed.", ".show_dashboard")


@blueprint.post("/view-as")
def view_as() -> ResponseReturnValue:
    team_id = min(abs(request.form.get("team", 0, type=int)), 10**9)
    team = administration.get_team(get_db(), get_viewer(), team_id) if team_id else None
    session["view_as"] = (get_viewer().competition.id, team and team.id)
    return redirect(url_for("competition.show_overview"), 303)


@blueprint.post("/bundle")
def export_bundle() -> ResponseReturnValue:
    content = bundles.export_bundle(get_db(), get_viewer())
    return send_attachment(content, f"{get_viewer().competition.slug}-bundle.zip")


@blueprint.get("/log")
def show_audit_log() -> ResponseReturnValue:
    entries = audit_log.list_entries(get_db(), get_viewer())
    pagination = get_pagination(len(entries), page_size=100)
    return render_page("manage/audit_log.html", entries=entries[pagination.item_slice], pagination=pagination)
