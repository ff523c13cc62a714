from importlib import import_module

from django.apps import AppConfig


class IncidentsConfig(AppConfig):
    name = "attribution.incidents"

    def ready(self) -> None:
        import_module("attribution.incidents.assignees")
