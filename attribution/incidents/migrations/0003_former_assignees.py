from django.db import migrations
from django.db.migrations.state import StateApps
from django.db.models import Exists, OuterRef


def unassign_former_members(apps: StateApps, schema_editor: object) -> None:
    may_respond = apps.get_model("projects", "Membership").objects.filter(
        project=OuterRef("project"), user=OuterRef("assignee"), role__in=["responder", "admin"]
    )
    assigned = apps.get_model("incidents", "Incident").objects.filter(assignee__is_superuser=False)
    assigned.exclude(Exists(may_respond)).update(assignee=None)


class Migration(migrations.Migration):
    dependencies = [("incidents", "0002_overflow_source")]

    operations = [migrations.RunPython(unassign_former_members, migrations.RunPython.noop)]
