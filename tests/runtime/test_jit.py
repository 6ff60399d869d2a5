"""The compile cache, and kernels without the compiler."""

import ast
import json
import os
import pty
import shutil
import subprocess
import sys
import termios
from pathlib import Path

import numpy as np
import pytest
from helpers import planted

import timeclust
from timeclust.runtime.kernel_cache import with_imports

pytestmark = pytest.mark.slow

PROBE = """
from timeclust import constants
from timeclust.runtime.jit import inlined, kernel

@inlined
def _plus(number, step):
    return number + step

@kernel
def probe(numbers):
    return _plus(numbers[1:][0], constants.STEP)
"""
CALL = """
import numpy
{change}
from timeclust.probe import probe
print(probe(numpy.arange(2)), bool(probe.stats.cache_hits))
"""


@pytest.fixture
def package(tmp_path):
    """A copy of the package, with a kernel that takes a constant from another module."""
    copy = tmp_path / "timeclust"
    shutil.copytree(Path(timeclust.__file__).parent, copy, ignore=shutil.ignore_patterns("__pycache__"))
    (copy / "probe.py").write_text(PROBE)
    (copy / "constants.py").write_text("STEP = 1\n")
    return copy


def python(*arguments, folder, **environment):
    done = subprocess.run(
        [sys.executable, "-B", *arguments], cwd=folder, env=os.environ | environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done


def call(package, change=""):
    """The kernel's result, and whether it came from the cache."""
    cache = str(package.parent / "cache")
    done = python("-c", CALL.format(change=change), folder=package.parent, NUMBA_CACHE_DIR=cache)
    result, cached = done.stdout.split()
    return int(result), cached == "True"


def test_only_an_edit_to_what_a_kernel_imports_compiles_it_again(package):
    (package / "constants.py").write_text("from timeclust.first import STEP\n")
    (package / "first.py").write_text("STEP = 1\n")
    assert call(package) == (2, False)
    (package / "reporting" / "sentences.py").write_text("")
    assert call(package) == (2, True)
    (package / "first.py").write_text("STEP = 5\n")
    assert call(package) == (6, False)


def test_every_import_that_python_would_parse_is_in_the_key():
    root = Path(timeclust.__file__).parent.parent
    for file in root.glob("timeclust/**/*.py"):
        names = []
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                names += [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom):
                assert node.level == 0
                names += [node.module, *(f"{node.module}.{alias.name}" for alias in node.names)]
        paths = [root.joinpath(*name.split(".")) for name in names if name.startswith("timeclust")]
        files = {each for path in paths for each in (path.with_suffix(".py"), path / "__init__.py") if each.exists()}
        assert files <= with_imports(file)


def test_no_kernel_depends_on_the_report_or_the_commands():
    root = Path(timeclust.__file__).parent
    with_kernels = [file for file in root.rglob("*.py") if "\n@kernel\n" in file.read_text()]
    folders = {each.relative_to(root).parts[0] for file in with_kernels for each in with_imports(file)}
    assert "logs" in folders
    assert folders.isdisjoint({"reporting", "export", "charts", "experiments", "unattended", "cli"})


def test_an_upgrade_under_a_running_process_leaves_no_stale_kernel(package):
    upgrade = "import timeclust.probe, pathlib; pathlib.Path('timeclust/constants.py').write_text('STEP = 5')"
    assert [call(package, upgrade)[0], call(package)[0]] == [2, 6]


SLOWLY = """
import logging, time
from timeclust.runtime.jit import on_compiling
logging.getLogger("timeclust").setLevel("{level}")
slow = on_compiling(lambda function: time.sleep(0.6))
slow.__enter__()
"""


@pytest.mark.parametrize(("level", "has_bar"), [("INFO", True), ("ERROR", False)])
def test_a_terminal_sees_a_kernel_being_compiled_unless_quiet(package, level, has_bar):
    reader, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 80))
    command = [sys.executable, "-B", "-c", CALL.format(change=SLOWLY.format(level=level))]
    environment = os.environ | {"NUMBA_CACHE_DIR": str(package.parent / "cache")}
    subprocess.run(command, cwd=package.parent, env=environment, stderr=terminal, check=True)
    os.write(terminal, b"end")
    assert (b"compiling: 100%" in os.read(reader, 65536)) == has_bar


WITHOUT_THE_COMPILER = """
import uncompiled
import json, sys, numpy, timeclust
from numba.core.dispatcher import Dispatcher
from timeclust.cli.main import cli
Dispatcher.compile = None
for arguments in json.loads(sys.argv[1]):
    assert not cli([*arguments, "--debug"], standalone_mode=False)
for name, trajectories in numpy.load("../trajectories.npz").items():
    numpy.save(name, timeclust.edit_distances(trajectories))
    numpy.save(f"{name}-matched", timeclust.edit_distances(trajectories[:, :15], indel=0.7))
"""
FORMATS = "alb caddy-json cloudfront format-apache-strftime iis-fields-change keep-query time-offsets xff-nginx-main"


def test_kernels_give_the_same_bytes_without_the_compiler(cli, tmp_path, monkeypatch):
    (log := tmp_path / "access.log").write_bytes(planted(users=16, pages=12, k=2, days=21, visits=6)[0])
    commands = [["run", str(log), *["-o", "run", "-k", "2", "--window-k", "2", "--meta-k", "2", "--restarts", "1"]]]
    commands.append(["metacluster", "run/clusters.npz", "--meta-algorithm", "k-medoids", "-o", "medoids.npz"])
    for case in (Path(__file__).parents[1] / "cases" / name for name in FORMATS.split()):
        arguments = (case / "args").read_text().splitlines() if (case / "args").exists() else []
        commands.append(["parse", *arguments, *map(str, sorted(case.glob("input*"))), "-o", f"{case.name}.npz"])
    # One length for each width of word, and one for several words with distances past a byte.
    random = np.random.default_rng(0)
    trajectories = {f"length{length}": random.integers(20, size=(3, length)) for length in (8, 15, 32, 64, 300)}
    np.savez(tmp_path / "trajectories.npz", **trajectories)
    plain, compiled = tmp_path / "plain", tmp_path / "compiled"
    plain.mkdir()
    compiled.mkdir()

    script = ("-W", "error::RuntimeWarning", "-c", WITHOUT_THE_COMPILER, json.dumps(commands))
    python(*script, folder=plain, PYTHONPATH=os.pathsep.join(sys.path))
    monkeypatch.chdir(compiled)
    for arguments in commands:
        cli(*arguments)
    for name, table in trajectories.items():
        np.save(name, timeclust.edit_distances(table))
        np.save(f"{name}-matched", timeclust.edit_distances(table[:, :15], indel=0.7))

    files = [path.relative_to(compiled) for path in compiled.rglob("*.*")]
    assert Path("run/advice.npz") in files
    assert [file for file in files if (plain / file).read_bytes() != (compiled / file).read_bytes()] == []
