from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("incidents", "0008_earlier_expiries")]

    operations = [migrations.RenameField("incident", "runs_since_fix", "runs_since_began")]
