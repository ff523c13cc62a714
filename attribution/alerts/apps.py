from django.apps import AppConfig

from attribution.alerts.transports import outbound_guard


class AlertsConfig(AppConfig):
    name = "attribution.alerts"

    def ready(self) -> None:
        # These need the models, which are loaded only now.
        from attribution.alerts.announcing import announce
        from attribution.incidents import timeline

        outbound_guard.install()
        timeline.announced.connect(announce)
