import logging
import traceback

from cryptography.fernet import InvalidToken

from attribution.alerts.encryption import unseal
from attribution.alerts.messages import Message
from attribution.alerts.models import Kind
from attribution.alerts.transports import addresses, bots, mail, outbound_guard, pagerduty, slack, teams, webhook
from attribution.alerts.transports.deadline import deadline
from attribution.alerts.transports.failures import SendError, muted_logs
from attribution.alerts.transports.posting import Poster

logger = logging.getLogger(__name__)

OVER_HTTP = {
    Kind.WEBHOOK: webhook.send,
    Kind.SLACK: slack.send,
    Kind.PAGERDUTY: pagerduty.send,
    Kind.TEAMS: teams.send,
    Kind.FEISHU: bots.send_feishu,
    Kind.DINGTALK: bots.send_dingtalk,
    Kind.WECOM: bots.send_wecom,
}


def send(message: Message) -> None:
    """Returns once the receiver has accepted the message, and raises nothing but SendError."""
    try:
        _send(message)
    except SendError:
        raise
    except InvalidToken:
        raise SendError("BACKTRAIL_SECRET_KEY has changed, so the URL cannot be read. Enter it again.") from None
    except (outbound_guard.RefusedError, addresses.AddressError) as error:
        raise SendError(str(error)) from None
    except Exception as error:  # noqa: BLE001
        # The error's own text may hold the URL.
        places = "".join(traceback.format_tb(error.__traceback__))
        logger.error("Sending to channel %s raised %s at\n%s", message.channel.pk, type(error).__name__, places)
        raise SendError(f"Sending failed with {type(error).__name__}; the log says where.") from None


def _send(message: Message) -> None:
    target = addresses.read(unseal(message.channel.sealed))
    # Behind a proxy, the connection itself looks up only the proxy's name.
    if host := target.host:
        outbound_guard.check_host(host)
    with muted_logs(), outbound_guard.guarded(), deadline() as watch:
        if target.kind == Kind.EMAIL:
            mail.send(watch, target, message)
        else:
            OVER_HTTP[target.kind](Poster(watch), target, message)
