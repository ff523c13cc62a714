from django.urls import path

from attribution.assistants.api import McpView

app_name = "assistants"
public = [path("mcp", McpView.as_view(), name="mcp")]
