import smtplib
import ssl
from contextlib import closing, suppress
from email.message import EmailMessage
from email.policy import SMTP
from email.utils import formataddr, formatdate, make_msgid
from typing import Any

from attribution.alerts.escaping import plain
from attribution.alerts.messages import Message
from attribution.alerts.transports.addresses import Target
from attribution.alerts.transports.deadline import Watch
from attribution.alerts.transports.failures import TIMEOUT_SECONDS, SendError, explain


def send(watch: Watch, target: Target, message: Message) -> None:
    # Apprise has filled in what the well-known providers need.
    account = target.plugin()
    try:
        with closing(_connect(watch, account)) as server:
            if account.secure_mode == "starttls":
                server.starttls(context=ssl.create_default_context())
            if account.user and account.password:
                server.login(account.user, account.password)
            refused = server.send_message(_mail(account, message))
            with suppress(OSError):
                server.quit()
    except smtplib.SMTPRecipientsRefused as error:
        refused = error.recipients
    except smtplib.SMTPResponseException as error:
        raise SendError(f"The mail server answered {error.smtp_code}.") from None
    except OSError as error:
        raise SendError(explain(error)) from None
    if refused:
        raise SendError(f"The mail server answered {min(refused.values())[0]} for a recipient.")


def _connect(watch: Watch, account: Any) -> smtplib.SMTP:
    class Watched(smtplib.SMTP):
        # The greeting is read before the constructor returns, and may trickle too.
        def getreply(self) -> tuple[int, bytes]:
            if self.sock and not self.file:
                watch(self.sock)
            return super().getreply()

    class WatchedTls(Watched, smtplib.SMTP_SSL):
        pass

    if account.secure_mode == "ssl":
        return WatchedTls(
            account.smtp_host, account.port, timeout=TIMEOUT_SECONDS, context=ssl.create_default_context()
        )
    return Watched(account.smtp_host, account.port, timeout=TIMEOUT_SECONDS)


def _mail(account: Any, message: Message) -> EmailMessage:
    wording, (name, sender) = message.wording(plain), account.from_addr
    headers = {
        "Subject": wording.headline,
        "From": formataddr((name or "Backtrail", sender)),
        "To": ", ".join(formataddr((name or "", address)) for name, address in account.targets),
        "Cc": ", ".join(sorted(account.cc)),
        "Bcc": ", ".join(sorted(account.bcc)),
        "Reply-To": ", ".join(sorted(account.reply_to)),
        "Date": formatdate(usegmt=True),
        "Message-ID": make_msgid(domain=sender.rpartition("@")[2]),
        "Auto-Submitted": "auto-generated",
    }
    mail = EmailMessage(SMTP.clone(cte_type="7bit"))
    for header, value in headers.items():
        if value:
            mail[header] = value
    mail.set_content("\n".join([*wording.lines, message.url]))
    return mail
