from datetime import UTC, datetime, time, timedelta

from django.db import migrations
from django.db.migrations.state import StateApps
from django.db.models import Exists, OuterRef, Q
from django.utils import timezone


def unassign_former_members(apps: StateApps, schema_editor: object) -> None:
    may_respond = apps.get_model("projects", "Membership").objects.filter(
        project=OuterRef("project"), user=OuterRef("assignee"), role__in=["responder", "admin"]
    )
    assigned = apps.get_model("incidents", "Incident").objects.filter(assignee__is_superuser=False)
    assigned.exclude(Exists(may_respond)).update(assignee=None)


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
    dependencies = [("incidents", "0002_patterns_and_guards"), ("projects", "0001_initial")]

    operations = [
        migrations.RunPython(unassign_former_members, migrations.RunPython.noop),
        migrations.RunPython(note_expiries, migrations.RunPython.noop),
    ]
