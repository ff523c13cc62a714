from importlib import import_module

from django.apps import AppConfig


class InvestigationsConfig(AppConfig):
    name = "attribution.investigations"

    def ready(self) -> None:
        trials = import_module("attribution.incidents.guards.trials")
        trials.MODEL_CHECKS.append(import_module("attribution.investigations.asking").endpoint_of)
