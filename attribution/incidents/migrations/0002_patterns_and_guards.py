import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("incidents", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="incident",
            name="expired_before",
            field=models.DateTimeField(blank=True, null=True),
        ),
        migrations.AddField(
            model_name="incident",
            name="runs_since_began",
            field=models.PositiveBigIntegerField(blank=True, null=True),
        ),
        migrations.AlterField(
            model_name="entry",
            name="change",
            field=models.CharField(
                choices=[
                    ("opened", "Opened"),
                    ("paged", "Paged"),
                    ("regressed", "Regressed"),
                    ("severity_raised", "Severity raised"),
                    ("acknowledged", "Acknowledged"),
                    ("resolved", "Resolved"),
                    ("withdrawn", "Withdrawn"),
                    ("merged", "Merged"),
                    ("absorbed", "Absorbed"),
                    ("separated", "Separated"),
                    ("reopened", "Reopened"),
                    ("assigned", "Assigned"),
                    ("snoozed", "Snoozed"),
                    ("snooze_ended", "Snooze ended"),
                    ("suppressed", "Not a fault"),
                    ("guarded", "Guard added"),
                    ("unguarded", "Guard removed"),
                    ("commented", "Commented"),
                ],
                max_length=16,
            ),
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
        migrations.AlterField(
            model_name="incident",
            name="source",
            field=models.CharField(
                choices=[
                    ("violation", "Violation"),
                    ("provenance", "Provenance"),
                    ("failure", "Failure"),
                    ("flag", "Flag"),
                    ("model", "Model"),
                    ("guard", "Guard"),
                    ("outcome", "Outcome"),
                    ("drift", "Drift"),
                    ("condition", "Condition"),
                    ("overflow", "Overflow"),
                ],
                max_length=12,
            ),
        ),
        migrations.CreateModel(
            name="Pattern",
            fields=[
                (
                    "incident",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="pattern",
                        serialize=False,
                        to="incidents.incident",
                    ),
                ),
                ("trait", models.TextField()),
                ("place", models.PositiveIntegerField(null=True)),
                ("is_distinct", models.BooleanField(default=False)),
                ("bad", models.PositiveIntegerField(default=0)),
                ("all_bad", models.PositiveIntegerField(default=0)),
                ("good", models.PositiveIntegerField(default=0)),
                ("all_good", models.PositiveIntegerField(default=0)),
                ("judged", models.BooleanField(default=False)),
                (
                    "catch_all",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="patterns", to="incidents.incident"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="SavedGuard",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("document", models.JSONField()),
                ("created_by", models.TextField()),
                ("created_at", models.DateTimeField()),
                ("removed", models.BooleanField(default=False)),
                ("backfill_due", models.BooleanField(db_index=True, default=True)),
                (
                    "incident",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="saved_guards",
                        to="incidents.incident",
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
            },
        ),
    ]
