"""Who changed what, and when."""

from django.db.models import Q, QuerySet
from django.http import HttpRequest

from attribution.projects.addresses import client_address
from attribution.projects.models import ApiKey, AuditEntry, Project
from ingest.values import storable

TEXT_LIMIT = 200
_RECORDED = "backtrail.audit_recorded"


def record(
    by: HttpRequest | ApiKey | str,
    action: str,
    target: object = "",
    *,
    project: Project | None = None,
    **details: object,
) -> None:
    """Logs a change, as in `record(request, "revoked key", key, scope="read")`. Never pass it a secret.

    `by` is a page or API request, a key, or the name of another actor. The project defaults to that of the request
    or key; without one, the entry concerns the whole server.
    """
    address = ""
    if isinstance(by, str | ApiKey):
        actor = by
    else:
        by.META[_RECORDED] = True
        address = client_address(by)
        project = project or getattr(by, "project", None)
        actor = getattr(by, "auth", None) or by.user.get_username() or "a visitor"
    if isinstance(actor, ApiKey):
        project, actor = project or actor.project, f"key {actor}"
    AuditEntry.objects.create(
        project=project,
        actor=_clipped(actor),
        address=address,
        action=_clipped(action),
        target=_clipped(target),
        details={name: _clipped(value) for name, value in details.items()},
    )


def is_recorded(request: HttpRequest) -> bool:
    return _RECORDED in request.META


def record_unless_recorded(request: HttpRequest) -> None:
    """Keeps the log complete where a view does not describe its own change."""
    if not is_recorded(request):
        record(request, f"sent {request.method}", request.path)


def entries(project: Project, search: str = "", server_wide: bool = False) -> QuerySet[AuditEntry]:
    found = AuditEntry.objects.filter(Q(project=project) | Q(project=None) if server_wide else Q(project=project))
    for word in search.split()[:20]:
        in_text = Q(actor__icontains=word) | Q(action__icontains=word) | Q(target__icontains=word)
        found = found.filter(in_text | Q(address=word) | Q(deleted_project=word.lower()))
    return found


def _clipped(value: object) -> str:
    return storable(str(value)[:TEXT_LIMIT])
