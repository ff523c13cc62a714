from django.db import migrations, models
from django.db.migrations.state import StateApps
from django.db.models.functions import Cast, Concat


def name_running_jobs(apps: StateApps, schema_editor: object) -> None:
    name = Concat(models.Value("contract-"), Cast("id", models.CharField()))
    apps.get_model("contracts", "ContractVersion").objects.update(backfill_job=name)


class Migration(migrations.Migration):
    dependencies = [
        ("contracts", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="contractversion",
            name="backfill_job",
            field=models.CharField(blank=True, max_length=40),
        ),
        migrations.RunPython(name_running_jobs, migrations.RunPython.noop),
    ]
