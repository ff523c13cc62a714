from importlib import import_module

from django.apps import AppConfig


class ContractTestsConfig(AppConfig):
    name = "attribution.contract_tests"

    def ready(self) -> None:
        import_module("attribution.contract_tests.reports")
