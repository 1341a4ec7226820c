"""The README and the manual do what they say."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

import rgsdist
from rgsdist.cli.main import commands
from rgsdist.model import limits

HOME = Path(__file__).parents[1]
PAGES = [HOME / "README.md", *HOME.glob("docs/*.md"), *HOME.glob("deploy/**/*.md")]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (HOME / page).read_text(), re.S)


@pytest.mark.system
def test_the_readme_and_the_api_page_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    lines = ["rgsdist demo", *blocks("README.md", "sh")[2].splitlines()]
    for line in lines:
        ran = CliRunner().invoke(
            commands, shlex.split(line, comments=True)[1:], catch_exceptions=False
        )
        assert ran.exit_code == 0, f"{line}\n{ran.output}"
    for code in blocks("README.md", "python") + blocks("docs/api.md", "python"):
        names = {}
        exec(code, names)
        assert names["best"].z > names["best"].uncut_z


def test_ci_calls_the_readme_test_command():
    assert blocks("README.md", "sh")[1].strip() in (HOME / ".ci/run").read_text()


def test_links_lead_somewhere():
    for page in PAGES:
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            linked = page.parent / target if target else page
            assert linked.exists(), f"{page.name}: {target}"
            if anchor:
                titles = re.findall(r"^#+ (.*)", linked.read_text().lower(), re.M)
                slugs = [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles]
                assert anchor in slugs, f"{page.name}: {target}#{anchor}"


def test_the_references_are_complete():
    listed = (HOME / "docs/commands.md").read_text()
    assert all(
        f"`{name} " in listed for name, command in commands.commands.items() if not command.hidden
    )
    for limit in limits.EXPRESSION_LENGTH, limits.POINTS, limits.STEPS, limits.TASKS:
        assert f"{limit:,}" in listed
    api = (HOME / "docs/api.md").read_text()
    for name in set(rgsdist.__all__) - {"__version__"}:
        assert getattr(rgsdist, name)
        assert re.search(rf"`(rgsdist\.)?{name}\b", api), name
    manual = "".join(page.read_text() for page in PAGES)
    for table in rgsdist.Scan, rgsdist.Sample, rgsdist.Search, rgsdist.Objective, rgsdist.Site:
        assert [key for key in table.model_fields if not re.search(rf"`\[?{key}\b", manual)] == []


@pytest.mark.system
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_demo_runs_when_installed_outside_the_checkout(tmp_path, source):
    pip = [sys.executable, "-m", "pip", "--quiet"]
    wanted = f"git+{HOME.as_uri()}"
    if source == "wheel":
        subprocess.run([*pip, "wheel", "--no-deps", "-w", tmp_path, HOME], check=True)
        (wanted,) = tmp_path.glob("*.whl")
    subprocess.run([*pip, "install", "--no-deps", "--target", tmp_path, wanted], check=True)

    # `python -m` prefers the package in the current folder to the checkout.
    def python(*words):
        return subprocess.check_output([sys.executable, *words], cwd=tmp_path, text=True)

    assert str(tmp_path) in python("-c", "import rgsdist; print(rgsdist.__file__)")
    assert "on held-out events" in python("-m", "rgsdist", "demo")
    assert (tmp_path / "rgsdist/reporting/templates/page.html").exists()
