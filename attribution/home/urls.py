from django.urls import path

from attribution.home import views

app_name = "home"

pages = [
    path("", views.home, name="page"),
    path("home/changes", views.changes, name="changes"),
    path("home/contracts", views.contracts, name="contracts"),
]

public = [path("p/<slug:project>", views.add_slash)]
