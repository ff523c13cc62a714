from typing import Any

from django.db import migrations


def drop_reports_of_deleted_contracts(apps: Any, _editor: Any) -> None:
    """The audit log is the only record of a deletion."""
    reports = apps.get_model("contract_tests", "StoredReport").objects
    for entry in apps.get_model("projects", "AuditEntry").objects.filter(action="deleted contract"):
        reports.filter(project_id=entry.project_id, contract_id=entry.target, received_at__lte=entry.at).delete()


class Migration(migrations.Migration):
    dependencies = [("contract_tests", "0001_initial"), ("projects", "0001_initial")]
    operations = [migrations.RunPython(drop_reports_of_deleted_contracts, migrations.RunPython.noop)]
