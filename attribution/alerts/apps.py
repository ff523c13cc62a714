from importlib import import_module

from django.apps import AppConfig

from attribution.alerts.transports import guard


class AlertsConfig(AppConfig):
    name = "attribution.alerts"

    def ready(self) -> None:
        guard.install()
        # It listens to the incidents' timeline, in every process that can change an incident.
        import_module("attribution.alerts.announcing")
