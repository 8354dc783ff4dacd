"""A real SMTP server with scripted replies, and a way to send a site's queued mail without its thread."""

from contextlib import contextmanager

from aiosmtpd.controller import Controller

from leaderboard.mail.delivery import send_due_mail
from tests.leaderboard.servers import Mailbox


def deliver_mail(site):
    site.db.expire_all()
    send_due_mail(site.db, site.settings)


class ScriptedMailbox(Mailbox):
    """`replies[command, recipient]` lists the replies to give before accepting; None drops the connection."""

    def __init__(self):
        super().__init__()
        self.replies, self.rejected_contents, self.message_limit = {}, [], None

    def _pop_reply(self, server, command, email, success):
        reply = (self.replies.get((command, email)) or [success]).pop(0)
        if reply is None or reply.startswith("421"):
            server.loop.call_soon(server.transport.abort if reply is None else server.transport.close)
        return reply or ""

    async def handle_MAIL(self, server, session, envelope, email, options):
        if getattr(session, "message_count", 0) == self.message_limit:
            server.loop.call_soon(server.transport.close)
            return "421 Too many messages on this connection"
        envelope.mail_from = email
        return self._pop_reply(server, "MAIL", None, "250 OK")

    async def handle_RCPT(self, server, session, envelope, email, options):
        envelope.rcpt_tos.append(email)
        return self._pop_reply(server, "RCPT", email, "250 OK")

    async def handle_DATA(self, server, session, envelope):
        if (reply := self._pop_reply(server, "DATA", envelope.rcpt_tos[0], "250 OK")) != "250 OK":
            self.rejected_contents.append(envelope.content)
            return reply
        session.message_count = getattr(session, "message_count", 0) + 1
        return await super().handle_DATA(server, session, envelope)

    @property
    def recipients(self):
        return [recipient for recipients, _ in self.messages for recipient in recipients]


@contextmanager
def run_smtp_server(mailbox=None, **options):
    mailbox = mailbox or ScriptedMailbox()
    controller = Controller(mailbox, hostname="127.0.0.1", port=mailbox.port, ready_timeout=60, **options)
    controller.start()
    try:
        yield mailbox
    finally:
        controller.stop()
