from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("contract_tests", "0002_reports_of_deleted_contracts")]
    operations = [migrations.AddField("savedcase", "quoted_ids", models.JSONField(default=dict))]
