import pytest

from attribution.projects.models import Role


@pytest.mark.parametrize(
    ("path", "section", "tab"),
    [
        ("", "Home", None),
        ("drift", "Agents", "Drift"),
        ("health", "Contracts", "Health"),
        ("health/weekly", "Contracts", None),
        ("settings/prices", "Settings", "Prices"),
        ("sources", "Settings", "Sources"),
    ],
)
def test_a_page_marks_its_section_and_its_tab(member, path, section, tab):
    page = member(Role.VIEWER).get(f"/p/shop/{path}?env=live")
    site = page.context["site"]
    assert [link.label for group in site.groups for link in group if link.current] == [section]
    assert next((link.label for link in site.tabs if link.current), None) == tab
    assert all(link.url.endswith("?env=live") and link.label != "Keys" for link in site.tabs)
