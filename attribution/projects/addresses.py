"""The client's address, this server's own, and the lines that point an SDK at it."""

import ipaddress
import re
from urllib.parse import urlsplit

from django.conf import settings
from django.http import HttpRequest

# Some proxies, such as Azure's Application Gateway, add the client's port.
_WITH_PORT = re.compile(r"\[(.+)\](?::\d+)?|([\d.]+):\d+")


def client_address(request: HttpRequest) -> str:
    """Counts back from our end of X-Forwarded-For, since a client can write anything at its start."""
    hops = [*request.META.get("HTTP_X_FORWARDED_FOR", "").split(","), request.META.get("REMOTE_ADDR", "")]
    for hop in hops[-1 - settings.TRUSTED_PROXIES :]:
        host = found[1] or found[2] if (found := _WITH_PORT.fullmatch(hop.strip())) else hop.strip()
        try:
            return str(ipaddress.ip_address(host.partition("%")[0]))
        except ValueError:
            continue
    return ""


def absolute_url(request: HttpRequest, path: str = "") -> str:
    """Behind a proxy, the request's own scheme and host may be internal ones, so a public URL wins when it is set."""
    if urlsplit(settings.PUBLIC_URL).hostname in ("127.0.0.1", "localhost", "::1"):
        return f"{request.scheme}://{request.get_host()}{path}"
    return f"{settings.PUBLIC_URL}{path}"


def environment_lines(base_url: str, secret: str = "YOUR_INGEST_KEY") -> list[str]:
    """Shell lines that point an OpenTelemetry SDK at this server."""
    return [
        f"export OTEL_EXPORTER_OTLP_ENDPOINT={base_url.rstrip('/')}",
        "export OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf",
        # The specification has header values percent-encoded.
        f"export OTEL_EXPORTER_OTLP_HEADERS=Authorization=Bearer%20{secret}",
    ]
