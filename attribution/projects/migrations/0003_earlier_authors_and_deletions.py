from django.conf import settings
from django.db import migrations
from django.db.migrations.state import StateApps


def find_authors(apps: StateApps, schema_editor: object) -> None:
    """The audit log names who made each key: a person, or an earlier key."""
    users = dict(apps.get_model(settings.AUTH_USER_MODEL).objects.values_list("username", "pk"))
    entries = apps.get_model("projects", "AuditEntry").objects.filter(action="created key")
    makers = dict(entries.values_list("target", "actor"))
    authors_by_key: dict[str, int | None] = {}
    for key in apps.get_model("projects", "ApiKey").objects.order_by("pk"):
        label = f"{key.name} ({key.prefix}…)"
        maker = makers.get(label, "")
        key.created_by_id = authors_by_key[f"key {label}"] = authors_by_key.get(maker, users.get(maker))
        key.save(update_fields=["created_by"])


def retire_slugs(apps: StateApps, schema_editor: object) -> None:
    for deletion in apps.get_model("care", "Deletion").objects.filter(subject="project"):
        apps.get_model("projects", "DeletedProject").objects.get_or_create(slug=deletion.value)


class Migration(migrations.Migration):
    dependencies = [("projects", "0002_key_authors_and_deleted_projects"), ("care", "0001_initial")]

    operations = [
        migrations.RunPython(find_authors, migrations.RunPython.noop),
        migrations.RunPython(retire_slugs, migrations.RunPython.noop),
    ]
