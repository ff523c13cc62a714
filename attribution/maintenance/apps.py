from django.apps import AppConfig


class MaintenanceConfig(AppConfig):
    name = "attribution.maintenance"
    # Stored tables, migrations and backups carry this label.
    label = "care"
