from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("drift", "0002_first_turn"),
    ]

    operations = [
        migrations.AddField(
            model_name="drift",
            name="accepted_by",
            field=models.TextField(blank=True),
        ),
        migrations.AddField(
            model_name="series",
            name="muted_by",
            field=models.TextField(blank=True),
        ),
    ]
