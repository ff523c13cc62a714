from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("incidents", "0006_runs_since_fix")]

    operations = [migrations.AddField("incident", "expired_before", models.DateTimeField(blank=True, null=True))]
