"""The docs' examples run, their links hold, the reference is the real help, and the sample is as they describe."""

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

README = ROOT / "README.md"
PAGES = [README, *sorted(ROOT.glob("docs/*.md")), ROOT / "benchmarks/README.md"]
LOGS = ROOT / "sample_logs"
# A command with a here-document, or a line together with those that a final backslash or bar joins to it.
PIPELINE = re.compile(r".*<<'END'\n(?:.*\n)*?END$|\S(?:.*[\\|]\n)*.*", re.MULTILINE)
# make and pip would build another environment, as .ci/run does with them. Here they only plan.
ONLY_PLAN = f'make() {{ command make -n -C {ROOT} "$@"; }}; pip() {{ test -f {ROOT}/pyproject.toml; }}\n'


def commands(command=main):
    yield command
    for child in getattr(command, "commands", {}).values():
        yield from commands(child)


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


def has_examples(page):
    return bool(blocks(page, "sh") or blocks(page, "python"))


def page_name(page):
    return str(page.relative_to(ROOT))


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text("utf-8"), flags=re.DOTALL | re.MULTILINE)


def anchors(page):
    """The anchors that GitHub gives to a page's headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def bash(script, stdin=b""):
    command = ["bash", "-e", "-o", "pipefail", "-c", ONLY_PLAN + script]
    return subprocess.run(command, input=stdin, stdout=subprocess.PIPE, check=True).stdout


@pytest.fixture(scope="session")
def stages(tmp_path_factory):
    return write_stages(LOGS, tmp_path_factory.mktemp("stages"))


@pytest.fixture
def workplace(stages, tmp_path, monkeypatch):
    shutil.copytree(stages, tmp_path, dirs_exist_ok=True)
    (tmp_path / "sample_logs").symlink_to(LOGS)
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def shell(cli):
    """Runs a script as bash would, but with timeclust in this process, which saves a second on each command."""

    def run(script):
        for pipeline in PIPELINE.finditer(script):
            piped = b""
            for command in re.split(r" \|\s+", pipeline[0].strip()):
                if command.startswith("timeclust "):
                    words = bash(rf"printf '%s\0' {command}").decode().split("\0")
                    piped = cli(*words[1:-1], stdin=piped).stdout_bytes
                else:
                    piped = bash(command, piped)

    return run


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=page_name)
def test_links_lead_to_files_and_headings(page):
    for file, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", prose(page)):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            assert anchor in anchors(target), f"{file}#{anchor}"


def test_the_readme_lists_every_page():
    listed = re.findall(r"\| \[.*?\]\((.*?)\) \|", prose(README))
    assert {ROOT / file for file in listed} == set(PAGES) - {README}


@pytest.mark.end_to_end
@pytest.mark.usefixtures("workplace")
def test_the_readme_in_real_processes():
    for script in blocks(README, "sh"):
        bash(script)


@pytest.mark.end_to_end
@pytest.mark.usefixtures("workplace")
@pytest.mark.parametrize("page", [page for page in PAGES if page != README and has_examples(page)], ids=page_name)
def test_examples_run(page, shell):
    for code in blocks(page, "python"):
        subprocess.run([sys.executable, "-c", code], check=True)
    for script in blocks(page, "sh"):
        shell(script)


@pytest.mark.end_to_end
@pytest.mark.parametrize(("page", "language"), [("cron.md", "crontab"), ("unattended.md", "ini")])
def test_the_crontab_and_the_unit(page, language, cli, sample_logs, monkeypatch):
    monkeypatch.setattr("timeclust.unattended.follow.follow", lambda folder, logs, every: folder.refresh(logs))
    (block,) = blocks(ROOT / "docs" / page, language)
    for line in re.findall(r"timeclust ((?:run|digest) .*)", block):
        cli(*shlex.split(line.replace("/var/log/apache2", str(sample_logs)).replace("/var/lib/timeclust", "results")))
    assert Path("results/report.html").exists()


@pytest.mark.end_to_end
@pytest.mark.usefixtures("workplace")
@pytest.mark.parametrize("command", list(commands()), ids=lambda command: command.name)
def test_help_has_an_example_that_runs(command, shell):
    assert all(option.help or option.hidden for option in command.params if isinstance(option, click.Option))
    (example,) = re.findall(r"Examples?:\n(.*timeclust.*)", command.help, re.DOTALL)
    shell(example)


@pytest.mark.slow
def test_the_reference_is_current():
    printed = subprocess.run([sys.executable, ROOT / "docs/reference.py"], capture_output=True, check=True, text=True)
    assert printed.stdout.split() == (ROOT / "docs/reference.md").read_text().split(), "run `make docs`"


@pytest.mark.slow
def test_the_sample_is_current(tmp_path):
    def texts(folder):
        # Another zlib may compress the same text differently.
        return {
            log.name: (gzip.decompress if log.suffix == ".gz" else bytes)(log.read_bytes()) for log in folder.iterdir()
        }

    subprocess.run([sys.executable, ROOT / "docs/sample_site.py", tmp_path], check=True)
    is_current = texts(tmp_path) == texts(LOGS)
    assert is_current, "run `make sample-logs`"


@pytest.mark.slow
def test_the_sample_shows_what_its_site_holds(cli, stages):
    found = json.loads(cli("report", stages / "metaclusters.npz", "--format", "json").stdout)
    names = " ".join(cluster["name"] for cluster in found["clusters"])
    assert all(section in names for section in ("/garden", "/shop", "/forum", "/recipes", "/news", "/wildlife"))
    assert "/garden then /forum" in [group["name"] for group in found["metaclusters"]]
    assert [url["page"] for url in found["embedded"]] == ["/widgets/frost-forecast"]
    assert found["trust"]["verdict"] != "none"
    assert [hint["option"] for hint in found["hints"]] == ["--goal"]
