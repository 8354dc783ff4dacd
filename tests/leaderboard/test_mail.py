"""The outbox, against a real SMTP server that rejects, defers, disconnects and goes down."""

import asyncio
import ssl
import subprocess
from collections import Counter
from datetime import timedelta

import pytest
from aiosmtpd.smtp import AuthResult
from sqlalchemy import select

from leaderboard.core import clock as site_clock
from leaderboard.core.settings import load_settings
from leaderboard.database.transactions import write_transaction
from leaderboard.mail import delivery, outbox, smtp
from leaderboard.models import Delivery, DeliveryStatus, User
from leaderboard.operations.transfer import create_backup
from scorer.errors import InputError
from tests import requirements
from tests.leaderboard.factories import DAY, HOUR, PASSWORD
from tests.leaderboard.forked_server import ForkedServer, wait_until
from tests.leaderboard.forms import submit_form
from tests.leaderboard.manage.conftest import ManageRunner
from tests.leaderboard.outbox import ScriptedMailbox, deliver_mail, run_smtp_server
from tests.leaderboard.servers import find_free_port, start_wsgi_server

MINUTE = timedelta(minutes=1)
SIGN_UP_FIELDS = {"name": "Newcomer", "email": "New@Example.org", "password": PASSWORD}
only_sqlite = pytest.mark.parametrize("new_settings", ["sqlite"], indirect=True)


@pytest.fixture
def mailbox():
    with run_smtp_server() as server:
        yield server


@pytest.fixture
def site(new_site, mailbox):
    return new_site(**mailbox.build_smtp_settings())


def queue_bulk_mail(site, count):
    """Return the recipients' emails."""
    with write_transaction(site.db):
        users = [
            User(email=f"user{index}@example.org", name="User", password_hash="") for index in range(count)
        ]
        site.db.add_all(users)
    outbox.queue_mail(site.db, users, "Deadline", "One day left.")
    return [user.email for user in users]


def list_deliveries(site):
    site.db.expire_all()
    return site.db.scalars(select(Delivery).order_by(Delivery.id)).all()


def count_statuses(site):
    return Counter(row.status for row in list_deliveries(site))


def test_an_email_must_be_verified_before_creating_a_team(site, mailbox, organizer):
    browser = site.open_browser()
    browser.post("/signup", **SIGN_UP_FIELDS)
    assert "Confirm your email first" in browser.post("/c/cup/team", name="Owls").text
    deliver_mail(site)
    browser.post(mailbox.get_last_link("new@example.org"))
    assert "registered" in browser.post("/c/cup/team", name="Owls").text


def test_a_mailed_reset_works_once_and_ends_other_logins(site, mailbox):
    earlier_browser = site.open_browser(site.create_user("someone"))
    for name in ("someone", "nobody"):
        site.open_browser().post("/forgot", email=f"{name}@example.org")
    deliver_mail(site)
    assert mailbox.recipients == ["someone@example.org"]
    link = mailbox.get_last_link("someone@example.org")
    site.open_browser().post(link, password="a new long password")
    assert earlier_browser.get("/account").path == "/login"
    assert (
        site.open_browser().post("/login", email="someone@example.org", password="a new long password").status
        == 200
    )
    assert site.open_browser().post(link, password="yet another password").status == 404


@only_sqlite
def test_team_mail_is_one_message_per_member_and_its_subject_cannot_inject_headers(site, mailbox, organizer):
    members = [site.create_team(organizer, name) for name in ("Owls", "Larks")]
    subject = "නිවේදනය\r\nBcc: x@example.org =?utf-8?q?=0ABcc:_y@example.org?="
    site.open_browser(organizer).post("/c/cup/manage/mail", subject=subject, body="परिणाम tomorrow\n.\nEnd")
    deliver_mail(site)
    assert [to for to, _ in mailbox.messages] == [[member.user.email] for member in members]
    message = mailbox.messages[0][1]
    assert message["Subject"].startswith("[The cup] නිවේදනය Bcc:")
    assert message["Bcc"] is None
    assert message.get_content().splitlines() == ["परिणाम tomorrow", ".", "End"]


@only_sqlite
def test_a_rejection_and_a_limit_per_connection_stop_no_other_recipient(site, mailbox):
    emails = queue_bulk_mail(site, 250)
    mailbox.message_limit = 100
    mailbox.replies["DATA", emails[3]] = ["554 5.7.1 Rejected as spam"]
    deliver_mail(site)
    assert mailbox.recipients == emails[:3] + emails[4:]
    assert count_statuses(site) == {"sent": 249, "failed": 1}


@only_sqlite
@pytest.mark.parametrize(
    ("command", "reply", "first_status", "is_delivered"),
    [
        ("RCPT", "550 No such user", "failed", False),
        ("DATA", "552 Too large", "failed", False),
        ("RCPT", "450 Greylisted", "queued", True),
        ("RCPT", "552 Too many recipients", "queued", True),
        ("RCPT", "421 Closing", "sent", True),
        ("DATA", "451 Local error", "queued", True),
        ("DATA", "421 Closing", "sent", True),
        ("DATA", None, "queued", True),
    ],
)
def test_each_reply_class_decides_one_recipients_status(
    site, mailbox, clock, command, reply, first_status, is_delivered
):
    emails = queue_bulk_mail(site, 3)
    mailbox.replies[command, emails[1]] = [reply]
    deliver_mail(site)
    assert [row.status for row in list_deliveries(site)] == ["sent", first_status, "sent"]
    clock.shift(MINUTE)
    deliver_mail(site)
    assert Counter(mailbox.recipients) == Counter({emails[0]: 1, emails[1]: int(is_delivered), emails[2]: 1})


@only_sqlite
def test_a_message_that_always_breaks_the_connection_blocks_no_other(site, mailbox, clock):
    emails = queue_bulk_mail(site, 3)
    mailbox.replies["DATA", emails[0]] = [None] * 100
    deliver_mail(site)
    assert mailbox.recipients == emails[1:]


@only_sqlite
def test_retries_back_off_to_an_hour_and_end_after_five_days(site, mailbox, clock):
    queue_bulk_mail(site, 1)
    mailbox.replies["MAIL", None] = ["530 Authentication required"] * 100
    delays = []
    for _ in range(8):
        deliver_mail(site)
        delays.append(list_deliveries(site)[0].next_attempt_at - site_clock.now())
        clock.shift(delays[-1])
    assert [delay / MINUTE for delay in delays] == [1, 2, 4, 8, 16, 32, 60, 60]
    clock.shift(5 * DAY)
    deliver_mail(site)
    assert [(row.status, row.last_error) for row in list_deliveries(site)] == [
        ("failed", "530 Authentication required")
    ]


@only_sqlite
def test_a_message_whose_sender_died_is_sent_after_its_lease_with_the_same_id(
    site, mailbox, clock, monkeypatch
):
    queue_bulk_mail(site, 1)
    finish_message = smtp.Connection.finish_message

    def finish_and_exit(*arguments):
        finish_message(*arguments)
        raise SystemExit

    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(smtp.Connection, "finish_message", finish_and_exit)
        deliver_mail(site)
    deliver_mail(site)
    assert len(mailbox.messages) == 1
    clock.shift(delivery.LEASE)
    deliver_mail(site)
    first, second = (message["Message-ID"] for _, message in mailbox.messages)
    assert (first, count_statuses(site)) == (second, {"sent": 1})


def test_the_organizer_sees_each_recipients_status_and_retries_only_the_unsent(site, mailbox, organizer):
    owl, lark = (site.create_team(organizer, name).user.email for name in ("Owls", "Larks"))
    mailbox.replies["RCPT", lark] = ["550 <b>Mailbox</b> disabled"]
    browser = site.open_browser(organizer)
    path = browser.post("/c/cup/manage/mail", subject="Deadline", body="One day left.").path
    deliver_mail(site)
    page = browser.get(path)
    assert [(row[0], row[1].partition(" Attempt")[0]) for row in page.rows] == [
        (lark, "Failed 550 <b>Mailbox</b> disabled"),
        (owl, "Sent"),
    ]
    assert browser.get("/c/cup/manage/outbox").rows[0][1] == "1 failed 1 sent"
    assert site.open_browser(site.create_competition("other")).get(path.replace("cup", "other")).status == 404
    submit_form(browser, page, "Retry the unsent now")
    deliver_mail(site)
    assert mailbox.recipients == [owl, lark]


@only_sqlite
def test_the_commands_report_and_retry_what_was_not_sent(site, mailbox, organizer, tmp_path):
    owl, lark = (site.create_team(organizer, name).user.email for name in ("Owls", "Larks"))
    mailbox.replies["RCPT", lark] = ["450 Greylisted"]
    (tmp_path / "mail.txt").write_text("One day left.")
    manage = ManageRunner(site)
    assert "450 Greylisted" in manage(f"teams mail cup {tmp_path / 'mail.txt'} --subject Deadline", status=1)
    assert [(row["email"], row["status"]) for row in manage.run_json("teams outbox cup")] == [
        (owl, "sent"),
        (lark, "queued"),
    ]
    assert "450 Greylisted" in manage("teams outbox cup")
    assert "2 people" in manage("teams retry-mail cup 1")
    assert mailbox.recipients == [owl, lark]


@only_sqlite
def test_approval_and_disqualification_are_mailed_once_with_the_reason(site, mailbox):
    organizer = site.create_competition(registration="approval")
    member, browser = site.create_team(organizer, "Owls"), site.open_browser(organizer)
    for action, reason in [
        ("approve", ""),
        ("approve", ""),
        ("disqualify", "Copied runs"),
        ("approve", "Appeal"),
    ]:
        browser.post(f"/c/cup/manage/teams/{member.team.id}/{action}", reason=reason)
    deliver_mail(site)
    messages = mailbox.get_messages(member.user.email)
    assert [message["Subject"].split()[-1] for message in messages] == [
        "approved",
        "disqualified",
        "approved",
    ]
    assert "reason: Copied runs" in messages[1].get_content()
    assert "reason: Appeal" in messages[2].get_content()


@only_sqlite
@pytest.mark.parametrize("is_server_up", [True, False])
def test_a_reset_request_does_not_reveal_accounts_and_an_outage_consumes_no_rate_limit(
    site, mailbox, clock, is_server_up
):
    site.create_user("someone")
    site.settings.smtp_port = mailbox.port if is_server_up else find_free_port()
    responses = set()
    for name in ["someone", "nobody"] * 7:
        page = site.open_browser().post("/forgot", email=f"{name}@example.org")
        responses.add((page.status, page.text))
        deliver_mail(site)
    [(status, text)] = responses
    assert (status, "no mail has been sent" in text) == ((200, False) if is_server_up else (503, True))
    site.settings.smtp_port = mailbox.port
    clock.shift(MINUTE)
    deliver_mail(site)
    assert len(mailbox.messages) == (5 if is_server_up else 1)
    site.open_browser().post("/forgot", email="someone@example.org")
    deliver_mail(site)
    assert len(mailbox.messages) == (5 if is_server_up else 2)


@only_sqlite
def test_an_outage_loses_no_sign_up_and_the_account_page_shows_the_delivery_status(site, mailbox, clock):
    site.settings.smtp_port = find_free_port()
    browser = site.open_browser()
    browser.post("/signup", **SIGN_UP_FIELDS)
    deliver_mail(site)
    assert "has not accepted the link" in browser.get("/account").text
    site.settings.smtp_port = mailbox.port
    clock.shift(HOUR)
    deliver_mail(site)
    assert "A link was mailed to new@example.org" in browser.get("/account").text
    assert "confirmed" in browser.post(mailbox.get_last_link("new@example.org")).text


@only_sqlite
def test_no_backup_or_database_file_holds_a_mailed_link(site, mailbox, tmp_path):
    site.create_user("someone")
    site.open_browser().post("/forgot", email="someone@example.org")
    create_backup(site.settings, tmp_path / "queued")
    deliver_mail(site)
    create_backup(site.settings, tmp_path / "sent")
    secret = mailbox.get_last_link("someone@example.org").rpartition("/")[2].encode()
    for path in (tmp_path / "queued", tmp_path / "sent"):
        assert b"Reset your password" in path.read_bytes()
    for path in (tmp_path / "queued", tmp_path / "sent", *site.settings.home.iterdir()):
        assert secret not in path.read_bytes()


@only_sqlite
@pytest.mark.parametrize(
    ("typed", "variant", "envelope"),
    [
        ("R&D@example.org", "r&d@example.org", "r&d@example.org"),
        ("ada@Bücher.example", "ada@xn--bcher-kva.example", "ada@xn--bcher-kva.example"),
        ("ada@xn--bcher-kva.example", "ada@bücher.example", "ada@xn--bcher-kva.example"),
        ("ada@lab.local", " ADA@lab.local ", "ada@lab.local"),
    ],
)
def test_unusual_emails_and_a_non_ascii_site_url_work(site, mailbox, typed, variant, envelope):
    site.settings.url, site.settings.mail_from = "https://aufgäbe.example", "Pódium <podium@bücher.example>"
    assert site.open_browser().post("/signup", **SIGN_UP_FIELDS | {"email": typed}).status == 200
    assert site.open_browser().post("/signup", **SIGN_UP_FIELDS | {"email": variant}).status == 409
    assert site.open_browser().post("/login", email=variant, password=PASSWORD).status == 200
    deliver_mail(site)
    assert mailbox.get_last_link(envelope).startswith("https://aufgäbe.example/verify/")
    assert mailbox.messages[0][1]["From"] == "Pódium <podium@xn--bcher-kva.example>"


@only_sqlite
@pytest.mark.parametrize(
    "email", ["ada", "a b@example.org", "ädä@example.org", "=?utf-8?q?a?=@example.org", "a" * 9999]
)
def test_an_invalid_email_is_rejected(site, email):
    assert site.open_browser().post("/signup", **SIGN_UP_FIELDS | {"email": email}).status == 422
    assert site.open_browser().post("/login", email=email, password=PASSWORD).status == 401


@pytest.mark.parametrize(
    ("security", "port", "expected"), [("tls", "", 465), ("starttls", "", 587), ("tls", "2465", 2465)]
)
def test_the_default_port_depends_on_smtp_security(monkeypatch, security, port, expected):
    monkeypatch.setenv("PODIUM_SMTP_SECURITY", security)
    monkeypatch.setenv("PODIUM_SMTP_PORT", port)
    assert load_settings().effective_smtp_port == expected


def test_an_invalid_mail_from_is_rejected_at_startup(monkeypatch):
    monkeypatch.setenv("PODIUM_MAIL_FROM", "pódium@example.org")
    with pytest.raises(InputError, match="PODIUM_MAIL_FROM"):
        load_settings()


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    """Return a self-signed certificate's path, and a server context that presents it."""
    directory = tmp_path_factory.mktemp("certificate")
    options = (
        "req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=test -keyout key -out cert"
    )
    command = [
        requirements.require_program("openssl"),
        *options.split(),
        "-addext",
        "subjectAltName=IP:127.0.0.1",
    ]
    subprocess.run(command, cwd=directory, check=True, capture_output=True)
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(directory / "cert", directory / "key")
    return directory / "cert", context


@only_sqlite
@pytest.mark.filterwarnings("ignore:Requiring AUTH while not requiring TLS", "ignore:Session.login_data")
@pytest.mark.parametrize("security", ["starttls", "tls"])
@pytest.mark.parametrize(
    ("password", "excluded"), [("secret", []), ("pässwörd€", []), ("pässwörd€", ["PLAIN"])]
)
def test_tls_and_auth_need_a_trusted_certificate_and_the_right_password(
    new_site, certificate, monkeypatch, security, password, excluded
):
    path, context = certificate

    def authenticate(_server, _session, _envelope, _mechanism, credentials):
        return AuthResult(success=credentials == (b"podium", password.encode()), handled=False)

    options = {"authenticator": authenticate, "auth_required": True, "auth_exclude_mechanism": excluded}
    if security == "tls":
        options |= {"ssl_context": context, "auth_require_tls": False}
    else:
        options |= {"tls_context": context, "require_starttls": True}
    with run_smtp_server(**options) as mailbox:
        credentials = {"smtp_security": security, "smtp_user": "podium", "smtp_password": f"{password}!"}
        site = new_site(**mailbox.build_smtp_settings() | credentials)
        emails = queue_bulk_mail(site, 1)

        def attempt_delivery():
            outbox.retry_mail(site.db, list_deliveries(site)[0].mail)
            deliver_mail(site)
            return list_deliveries(site)[0].last_error

        assert "CERTIFICATE_VERIFY_FAILED" in attempt_delivery()
        monkeypatch.setenv("SSL_CERT_FILE", str(path))
        assert attempt_delivery().startswith("535")
        site.settings.smtp_password = password
        assert (attempt_delivery(), mailbox.recipients) == ("", emails)


@only_sqlite
def test_nothing_is_sent_unencrypted_if_the_server_offers_no_starttls(site, mailbox):
    site.settings.smtp_security = "starttls"
    queue_bulk_mail(site, 1)
    deliver_mail(site)
    assert ("STARTTLS" in list_deliveries(site)[0].last_error, mailbox.messages) == (True, [])


class SlowMailbox(ScriptedMailbox):
    async def handle_DATA(self, server, session, envelope):
        reply = await super().handle_DATA(server, session, envelope)
        await asyncio.sleep(0.05)
        return reply


def test_workers_send_each_message_once_and_resume_after_a_restart_with_no_request(new_site):
    with run_smtp_server(SlowMailbox()) as mailbox:
        site = new_site(**mailbox.build_smtp_settings())
        emails = queue_bulk_mail(site, 60)
        first_server = ForkedServer(site.settings, workers=2)  # never entered, so it gets no health check
        try:
            wait_until(lambda: len(mailbox.messages) >= 5)
            first_server.process.terminate()
            assert first_server.process.wait(60) == 0
        finally:
            first_server.__exit__()
        assert DeliveryStatus.SENDING not in count_statuses(site)
        assert DeliveryStatus.QUEUED in count_statuses(site)
        second_server = start_wsgi_server(site.settings, workers=3)
        try:
            wait_until(lambda: count_statuses(site) == {"sent": len(emails)})
        finally:
            second_server.__exit__()
        assert sorted(mailbox.recipients) == sorted(emails)
