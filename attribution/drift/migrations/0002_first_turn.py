from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("drift", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="watch",
            name="first_turn_at",
            field=models.DateTimeField(null=True),
        ),
    ]
