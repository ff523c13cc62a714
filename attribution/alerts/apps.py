from django.apps import AppConfig

from attribution.alerts.transports import outbound_guard


class AlertsConfig(AppConfig):
    name = "attribution.alerts"

    def ready(self) -> None:
        outbound_guard.install()
