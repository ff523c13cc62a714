from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("incidents", "0005_patterns_and_guards"),
    ]

    operations = [
        migrations.AddField(
            model_name="incident",
            name="runs_since_fix",
            field=models.PositiveBigIntegerField(blank=True, null=True),
        ),
        migrations.AlterField(
            model_name="incident",
            name="resolution",
            field=models.CharField(
                blank=True,
                choices=[
                    ("fixed", "Fixed"),
                    ("recovered", "Recovered"),
                    ("withdrawn", "Withdrawn"),
                    ("not_a_fault", "Not a fault"),
                    ("merged", "Merged"),
                    ("accepted", "Accepted"),
                    ("muted", "Muted"),
                ],
                max_length=12,
            ),
        ),
    ]
