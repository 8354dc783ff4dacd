"""Organizers' views for mail to all teams, and for its delivery status."""

from flask.typing import ResponseReturnValue

from leaderboard.mail import outbox
from leaderboard.teams import notifications
from leaderboard.teams.forms import MailForm
from leaderboard.web.context import get_db, get_settings, get_viewer
from leaderboard.web.responses import flash_and_redirect, get_pagination, render_form_page, render_page
from leaderboard.web.routing import create_organizer_blueprint
from scorer.messages import format_count

blueprint = create_organizer_blueprint("manage_mail")


@blueprint.route("/mail", methods=["GET", "POST"])
def compose_mail() -> ResponseReturnValue:
    form = MailForm()
    if form.validate_on_submit():
        mail = notifications.queue_team_mail(
            get_db(), get_viewer(), get_settings(), form.subject.data, form.body.data
        )
        message = f"The mail is queued for {format_count(len(mail.deliveries), 'person', 'people')}."
        return flash_and_redirect(message, ".show_mail", mail_id=mail.id)
    return render_form_page(form, "Mail all teams", "Send", "Each member gets a message of their own.")


@blueprint.get("/outbox")
def list_mails() -> ResponseReturnValue:
    mails = outbox.list_mails(get_db(), get_viewer().competition)
    pagination = get_pagination(len(mails), 100)
    return render_page("mail/outbox.html", mails=mails[pagination.item_slice], pagination=pagination)


@blueprint.get("/outbox/<id:mail_id>")
def show_mail(mail_id: int) -> ResponseReturnValue:
    return render_page("mail/mail.html", mail=outbox.get_mail(get_db(), get_viewer().competition, mail_id))


@blueprint.post("/outbox/<id:mail_id>/retry")
def retry_mail(mail_id: int) -> ResponseReturnValue:
    count = notifications.retry_team_mail(get_db(), get_viewer(), get_settings(), mail_id)
    message = f"The mail is queued again for {format_count(count, 'person', 'people')}."
    return flash_and_redirect(message, ".show_mail", mail_id=mail_id)
