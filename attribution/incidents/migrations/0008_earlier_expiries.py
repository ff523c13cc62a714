from datetime import UTC, datetime, time, timedelta

from django.db import migrations
from django.db.migrations.state import StateApps
from django.db.models import Q
from django.utils import timezone


def note_expiries(apps: StateApps, schema_editor: object) -> None:
    """The audit log holds every retention that a project has had. Each lasted until the next was set."""
    entries = apps.get_model("projects", "AuditEntry").objects.filter(action="set retention").exclude(project=None)
    ends: dict[int, datetime] = {}
    for entry in entries.order_by("-pk"):
        ended_at, ends[entry.project_id] = ends.get(entry.project_id, timezone.now()), entry.at
        if (days := entry.target.removesuffix(" days")).isdigit():
            before = datetime.combine(ended_at.astimezone(UTC).date() - timedelta(int(days)), time.min, UTC)
            apps.get_model("incidents", "Incident").objects.filter(
                Q(expired_before=None) | Q(expired_before__lt=before),
                project=entry.project_id,
                first_seen_at__lt=before,
                run_count__gt=0,
            ).update(expired_before=before)


class Migration(migrations.Migration):
    dependencies = [("incidents", "0007_expired_before"), ("projects", "0001_initial")]

    operations = [migrations.RunPython(note_expiries, migrations.RunPython.noop)]
