import os
import shutil
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import HealthCheck, settings

import timeclust
from timeclust.cli.main import cli as command

ROOT = Path(__file__).parent.parent

_NO_CLOCK = {"deadline": None, "database": None, "suppress_health_check": list(HealthCheck)}
settings.register_profile("quick", derandomize=True, max_examples=150, **_NO_CLOCK)
settings.register_profile("long", max_examples=20_000, **_NO_CLOCK)
settings.load_profile("quick")

# Tests that start other processes find the same `timeclust`, and Debian's daemons.
os.environ["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"], "/usr/sbin"])


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Runs a command in this process, in an empty folder, and checks its exit code."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, stdin=None, code=0):
        result = CliRunner().invoke(command, list(map(str, arguments)), input=stdin, catch_exceptions=False)
        assert result.exit_code == code, result.stderr
        assert "unexpected" not in result.stderr
        return result

    return run


@pytest.fixture
def program():
    """The path of a program that a test drives."""

    def find(name):
        if path := shutil.which(name):
            return path
        return (pytest.fail if os.environ.get("REQUIRE_PROGRAMS") else pytest.skip)(f"{name} is not installed")

    return find


@pytest.fixture(scope="session")
def sample_logs():
    return ROOT / "sample_logs"


@pytest.fixture(scope="session")
def sample(sample_logs, tmp_path_factory):
    """A folder with every stage's file for the sample logs."""
    folder = tmp_path_factory.mktemp("sample")
    events = timeclust.parse(sample_logs)
    summary = timeclust.summarize(events)
    clusters = timeclust.cluster(summary)
    metaclusters = timeclust.metacluster(clusters)
    for record in (events, summary, clusters, metaclusters, timeclust.advise(events, metaclusters)):
        timeclust.save(record, folder / f"{record.kind}.npz")
    return folder
