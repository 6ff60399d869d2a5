import logging
import os
import shutil
import sys
from itertools import pairwise
from pathlib import Path

import pytest
from click.testing import CliRunner
from helpers import planted, write_log, write_stages
from hypothesis import HealthCheck, settings

from timeclust.cli.main import cli as command

ROOT = Path(__file__).parent.parent

_NO_CLOCK = {"deadline": None, "database": None, "suppress_health_check": list(HealthCheck)}
settings.register_profile("quick", derandomize=True, max_examples=150, **_NO_CLOCK)
settings.register_profile("long", max_examples=20_000, **_NO_CLOCK)
settings.load_profile("quick")

# Tests that start other processes find the same `timeclust`, and Debian's daemons.
os.environ["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"], "/usr/sbin"])
# Without bytecode, each of those processes would take twice as long to start.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)


@pytest.fixture(autouse=True)
def _usual_log_level():
    """A command that runs in this process under -q would silence the warnings that later tests look for."""
    logging.getLogger("timeclust").setLevel(logging.NOTSET)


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


def find_program(name):
    """The path of a program that a test drives."""
    if path := shutil.which(name):
        return path
    return (pytest.fail if os.environ.get("REQUIRE_PROGRAMS") else pytest.skip)(f"{name} is not installed")


@pytest.fixture
def program():
    return find_program


@pytest.fixture(scope="session")
def sample_logs(tmp_path_factory):
    """Five rotated files, in which 200 regular users form four planted groups. Not the folder that the docs use."""
    folder = tmp_path_factory.mktemp("logs") / "sample_logs"
    log, _ = planted(users=200, pages=40, visits=24, robots=0.3, seed=1)
    cuts = [0, *(log.index(b"\n", len(log) // 5 * part - 1) + 1 for part in range(1, 5)), len(log)]
    for suffix, (start, end) in zip((".4.gz", ".3.gz", ".2.gz", ".1", ""), pairwise(cuts), strict=True):
        write_log(folder / f"access.log{suffix}", [log[start:end].decode()])
    return folder


@pytest.fixture(scope="session")
def sample(sample_logs, tmp_path_factory):
    """A folder with every stage's file for those logs."""
    return write_stages(sample_logs, tmp_path_factory.mktemp("sample"))
