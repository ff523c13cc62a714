from contextlib import suppress

from cryptography.fernet import InvalidToken
from django.db import migrations, models
from django.db.migrations.state import StateApps

from attribution.alerts.encryption import Address, seal, unseal

BOT_PATHS = {"/cgi-bin/webhook/send": "wecom", "/robot/send?": "dingtalk", "/open-apis/bot/v2/hook/": "feishu"}


def recognise_bots(apps: StateApps, schema_editor: object) -> None:
    """A bot that was taken for a webhook was also given a signing secret, which it has no use for."""
    for channel in apps.get_model("alerts", "Channel").objects.filter(kind="webhook"):
        with suppress(InvalidToken):
            url = unseal(channel.sealed).url
            if kind := next((kind for path, kind in BOT_PATHS.items() if path in url), None):
                channel.kind, channel.sealed = kind, seal(Address(url))
                channel.save(update_fields=["kind", "sealed"])


class Migration(migrations.Migration):
    dependencies = [("alerts", "0001_initial")]

    operations = [
        migrations.AlterField(
            model_name="channel",
            name="kind",
            field=models.CharField(
                choices=[
                    ("webhook", "Webhook"),
                    ("slack", "Slack"),
                    ("pagerduty", "PagerDuty"),
                    ("teams", "Teams"),
                    ("email", "E-mail"),
                    ("feishu", "Feishu"),
                    ("dingtalk", "DingTalk"),
                    ("wecom", "WeCom"),
                ],
                max_length=12,
            ),
        ),
        migrations.RunPython(recognise_bots, migrations.RunPython.noop),
    ]
