import re
import subprocess
import sys
from pathlib import Path

from tests.support.processes import wait_for
from tests.support.server import Server

CHECKOUT = Path(__file__).parents[2]
UV = str(Path(sys.executable).with_name("uv"))


def run(folder, *command):
    subprocess.run(command, check=True, cwd=folder, capture_output=True)


def wheel(folder):
    run(folder, UV, "build", "--python", sys.executable, "--out-dir", folder, CHECKOUT)
    return next(folder.glob("*.whl"))


def git_url(folder):
    """The working tree as it would be committed, so that a file which git ignores is missed here too."""
    repository = folder / "backtrail.git"
    git = ["git", "-c", "user.name=test", "-c", "user.email=", f"--git-dir={repository}", f"--work-tree={CHECKOUT}"]
    run(folder, "git", "init", "--bare", repository)
    run(folder, *git, "add", "--all")
    run(folder, *git, "commit", "--no-gpg-sign", "--message", "Snapshot")
    return f"git+{repository.as_uri()}"


def installed_files(folder):
    """Each with its hash."""
    (record,) = folder.glob("env/lib/*/site-packages/backtrail-*.dist-info/RECORD")
    return {line for line in record.read_text().splitlines() if ".dist-info" not in line}


def test_a_wheel_and_a_git_url_install_the_same_files_which_serve_the_demo_outside_the_checkout(tmp_path):
    run(tmp_path, UV, "venv", "--python", sys.executable, "env")
    install = [UV, "pip", "install", "--python", "env", "--constraint", CHECKOUT / "requirements.lock"]
    run(tmp_path, *install, git_url(tmp_path))
    from_git = installed_files(tmp_path)
    run(tmp_path, *install, "--reinstall-package", "backtrail", wheel(tmp_path))
    assert installed_files(tmp_path) == from_git
    assert {line.split("/")[0] for line in from_git} == {"attribution", "ingest", ".."}

    with Server(tmp_path, "--demo", program=str(tmp_path / "env/bin/backtrail")) as server:
        browser = server.set_up_admin()

        def attributed_run():
            return re.search(r"/p/demo/runs/[0-9a-f]{32}", browser.get("/p/demo/runs?root=rate_agent").text)

        page = browser.get(wait_for(attributed_run, 120)[0]).raise_for_status().text
        assert "Decision" in page
        assets = re.findall(r'"(/static/[^"#]+)', page)
        assert any("plotly" in asset for asset in assets)
        assert {browser.get(asset).status_code for asset in assets} == {200}
