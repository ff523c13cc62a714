"""Keeps alerts away from private, loopback and link-local addresses.

The check sits in `socket.getaddrinfo`, where HTTP and SMTP clients alike get the addresses that they then connect to.
A name cannot pass the check and resolve differently afterwards. Outside `guarded`, the wrapper changes nothing.
"""

import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from ipaddress import IPv6Address, ip_address, ip_network
from typing import Any

from django.conf import settings

NAT64 = ip_network("64:ff9b::/96")

_refusals: ContextVar[list[str] | None] = ContextVar("refusals", default=None)
system_lookup = socket.getaddrinfo


class RefusedError(OSError):
    pass


def install() -> None:
    """Patches `getaddrinfo`, the only place that Apprise, smtplib and the model clients all pass through."""
    socket.getaddrinfo = _lookup


@contextmanager
def guarded() -> Iterator[None]:
    """Raises RefusedError if a target was refused inside, even where a library swallowed that."""
    refusals: list[str] = []
    token = _refusals.set(refusals)
    try:
        yield
    finally:
        _refusals.reset(token)
        if refusals:
            raise RefusedError(refusals[0]) from None


def check_host(host: str) -> None:
    """Opens no connection. A name that does not resolve passes, since it is checked again on each send."""
    with guarded(), suppress(OSError, UnicodeError):
        socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)


def is_permitted(host: str, address: str) -> bool:
    ip = ip_address(address.partition("%")[0])
    if isinstance(ip, IPv6Address):
        ip = ip_address(ip.packed[-4:]) if ip in NAT64 else ip.ipv4_mapped or ip.sixtofour or ip
    is_site_local = isinstance(ip, IPv6Address) and ip.is_site_local
    if ip.is_global and not (ip.is_multicast or ip.is_reserved or is_site_local):
        return True
    for allowed in settings.OUTBOUND_ALLOW:
        with suppress(ValueError):
            if ip in ip_network(allowed.strip("[]"), strict=False):
                return True
        if allowed.lower().rstrip(".") == host.lower().rstrip("."):
            return True
    return False


def _lookup(host: Any, *args: Any, **kwargs: Any) -> Any:
    found = system_lookup(host, *args, **kwargs)
    if (refusals := _refusals.get()) is None:
        return found
    name = host.decode() if isinstance(host, bytes) else host or ""
    if permitted := [each for each in found if is_permitted(name, str(each[4][0]))]:
        return permitted
    refusals.append(
        f"{found[0][4][0]} is a private, loopback or link-local address. "
        "To send alerts there, add it to BACKTRAIL_OUTBOUND_ALLOW."
    )
    raise RefusedError(refusals[-1])
