from django.contrib.auth.views import LogoutView
from django.urls import path

from attribution.projects.views import accounts, audit, keys, members, one_time_links, projects

app_name = "projects"

pages = [
    path("settings", projects.general, name="settings"),
    path("settings/members", members.overview, name="members"),
    path("settings/members/<int:membership_id>", members.change_member, name="change_member"),
    path("settings/members/groups", members.change_group, name="change_group"),
    path("settings/members/invitations/<int:invitation_id>", members.withdraw_invitation, name="withdraw_invitation"),
    path("settings/keys", keys.overview, name="keys"),
    path("settings/keys/<int:key_id>/revoke", keys.revoke, name="revoke_key"),
    path("settings/audit", audit.log, name="audit"),
]

public = [
    path("", projects.home, name="home"),
    path("projects/new", projects.new_project, name="new_project"),
    path("login", accounts.Login.as_view(), name="login"),
    path("login/oidc", accounts.begin_sign_on, name="begin_sign_on"),
    path("login/oidc/callback", accounts.finish_sign_on, name="finish_sign_on"),
    path("logout", LogoutView.as_view(), name="logout"),
    path("password", accounts.ChangePassword.as_view(), name="password"),
    path("setup/<slug:token>", one_time_links.set_up, name="set_up"),
    path("join/<slug:token>", one_time_links.join, name="join"),
]
