import binascii
from contextlib import suppress
from ipaddress import ip_address

from cryptography.fernet import InvalidToken
from django.core.exceptions import ValidationError
from django.db import transaction
from django.utils import timezone

from attribution.alerts import outbox
from attribution.alerts.encryption import Address, seal, unseal
from attribution.alerts.models import Channel, Kind
from attribution.alerts.transports import addresses, outbound_guard, webhook

MAX_CHANNELS = 100
URL_CHARS, SECRET_CHARS = 4000, 500


def save(channel: Channel, url: str = "", secret: str = "") -> str:
    """With neither URL nor secret, saves only the name. Returns a newly made signing secret, to be shown once."""
    if not channel.pk and channel.project.channels.count() >= MAX_CHANNELS:
        raise ValidationError(f"A project can have {MAX_CHANNELS} channels.")
    if channel.pk and not (url or secret):
        channel.save(update_fields=["name"])
        return ""
    stored = _stored(channel)
    target = _checked(Address(url.strip("<>\"' ") or stored.url, secret))
    if channel.pk and target.kind != channel.kind:
        raise ValidationError({"url": f"This channel is for {channel.get_kind_display()}. Add another for this URL."})
    issued = ""
    if target.kind == Kind.WEBHOOK and not secret:
        # A signing secret is kept when the URL changes. A mail password is not, since the new host would learn it.
        issued = "" if stored.secret else webhook.new_secret()
        secret = stored.secret or issued
    channel.kind, channel.hint, channel.sealed = target.kind, _hint(target), seal(Address(target.address.url, secret))
    with transaction.atomic():
        channel.save()
        outbox.retry_now(channel, timezone.now())
    return issued


def _stored(channel: Channel) -> Address:
    with suppress(InvalidToken):
        return unseal(channel.sealed)
    return Address("")


def _checked(address: Address) -> addresses.Target:
    try:
        target = addresses.read(address)
        if host := target.host:
            outbound_guard.check_host(host)
        webhook.signing_key(address.secret)
    except (addresses.AddressError, outbound_guard.RefusedError) as error:
        raise ValidationError({"url": str(error)}) from None
    except (binascii.Error, ValueError):
        raise ValidationError({"secret": f"After {webhook.SECRET_PREFIX}, a signing secret is Base64."}) from None
    if address.secret and target.kind in (Kind.SLACK, Kind.TEAMS, Kind.WECOM):
        raise ValidationError({"secret": f"{target.kind.label} needs only the URL. Leave this empty."})
    return target


def _hint(target: addresses.Target) -> str:
    """Only the domain, since some services put the token in a subdomain."""
    host = target.host
    with suppress(ValueError):
        return str(ip_address(host.strip("[]")))
    return host if host.count(".") < 2 else "…" + ".".join(host.split(".")[-2:])
