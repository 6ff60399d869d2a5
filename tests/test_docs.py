"""The docs' commands run, the reference is the real help, and the sample is the site that they describe."""

import gzip
import json
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import click
import pytest
from conftest import ROOT
from helpers import write_stages

from timeclust.cli.main import cli as main

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
LOGS = ROOT / "sample_logs"


def commands(command=main):
    yield command
    for child in getattr(command, "commands", {}).values():
        yield from commands(child)


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


@pytest.fixture(scope="session")
def stages(tmp_path_factory):
    return write_stages(LOGS, tmp_path_factory.mktemp("stages"))


@pytest.fixture
def workplace(stages, tmp_path, monkeypatch):
    shutil.copytree(stages, tmp_path, dirs_exist_ok=True)
    (tmp_path / "sample_logs").symlink_to(LOGS)
    monkeypatch.chdir(tmp_path)


@pytest.mark.usefixtures("workplace")
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page(page):
    for link in re.findall(r"\]\((?!https:)([^)#]+)", page.read_text("utf-8")):
        assert (page.parent / link).exists()
    for code in blocks(page, "python"):
        subprocess.run([sys.executable, "-c", code], check=True)
    for script in blocks(page, "sh"):
        # make and pip would build another environment, as .ci/run does with them. Here they only plan.
        planning = f'make() {{ command make -n -C {ROOT} "$@"; }}; pip() {{ test -f {ROOT}/pyproject.toml; }}\n'
        subprocess.run(["bash", "-e", "-o", "pipefail", "-c", planning + script], check=True, stdout=subprocess.DEVNULL)


def test_the_crontab_line_and_the_unit(cli, sample_logs, monkeypatch):
    monkeypatch.setattr("timeclust.unattended.follow.follow", lambda folder, logs, every: folder.refresh(logs))
    page = ROOT / "docs/unattended.md"
    for number, block in enumerate([*blocks(page, "crontab"), *blocks(page, "ini")]):
        line = re.search(r"timeclust (run .*)", block)[1]
        cli(*shlex.split(line.replace("/var/log/apache2", str(sample_logs)).replace("/var/lib/timeclust", str(number))))
    assert len(list(Path().glob("*/report.html"))) == 2


@pytest.mark.usefixtures("workplace")
@pytest.mark.parametrize("command", list(commands()), ids=lambda command: command.name)
def test_help_has_an_example_that_runs(command):
    assert all(option.help or option.hidden for option in command.params if isinstance(option, click.Option))
    (example,) = re.findall(r"Examples?:\n(.*timeclust.*)", command.help, re.DOTALL)
    subprocess.run(["bash", "-e", "-o", "pipefail", "-c", example], check=True, stdout=subprocess.DEVNULL)


def test_the_reference_is_current():
    printed = subprocess.run([sys.executable, ROOT / "docs/reference.py"], capture_output=True, check=True, text=True)
    assert printed.stdout.split() == (ROOT / "docs/reference.md").read_text().split(), "run `make docs`"


def test_the_sample_is_current(tmp_path):
    def texts(folder):
        # Another zlib may compress the same text differently.
        return {
            log.name: (gzip.decompress if log.suffix == ".gz" else bytes)(log.read_bytes()) for log in folder.iterdir()
        }

    subprocess.run([sys.executable, ROOT / "docs/sample_site.py", tmp_path], check=True)
    is_current = texts(tmp_path) == texts(LOGS)
    assert is_current, "run `make sample-logs`"


def test_the_sample_shows_what_its_site_holds(cli, stages):
    found = json.loads(cli("report", stages / "metaclusters.npz", "--format", "json").stdout)
    names = " ".join(cluster["name"] for cluster in found["clusters"])
    assert all(section in names for section in ("/garden", "/shop", "/forum", "/recipes", "/news", "/wildlife"))
    assert "/garden then /forum" in [group["name"] for group in found["metaclusters"]]
    assert [url["page"] for url in found["embedded"]] == ["/widgets/frost-forecast"]
    assert found["trust"]["verdict"] != "none"
    assert [hint["option"] for hint in found["hints"]] == ["--goal"]
