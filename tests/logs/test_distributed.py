"""--scheduler, on a real cluster of two worker processes on loopback."""

import os
import signal
from pathlib import Path

import pytest
from distributed import Client, LocalCluster, WorkerPlugin
from helpers import as_bytes, views

import timeclust

pytestmark = pytest.mark.slow


class DiesOnce(WorkerPlugin):
    """Kills the first worker that finishes a task, before it can hand over the result."""

    def __init__(self, marker):
        self.marker = marker

    def transition(self, key, start, finish, **_):
        if start == "executing":
            try:
                self.marker.touch(exist_ok=False)
            except FileExistsError:
                return
            os.kill(os.getpid(), signal.SIGKILL)


def test_a_cluster_gives_the_same_bytes_even_when_a_worker_dies(cli, sample_logs, sample, tmp_path):
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(**options, local_directory=tmp_path) as cluster, Client(cluster) as client:
        address = cluster.scheduler_address
        client.register_plugin(DiesOnce(tmp_path / "died"))
        assert as_bytes(timeclust.parse(sample_logs, scheduler=address)) == (sample / "events.npz").read_bytes()
        assert (tmp_path / "died").exists()

        Path("logs").symlink_to(sample_logs)
        assert cli("parse", "logs", "--scheduler", address).stdout_bytes == cli("parse", "logs").stdout_bytes
        assert views(timeclust.parse(f"file://{sample_logs}/access.log*", scheduler=address)) == views(
            timeclust.load(sample / "events.npz")
        )

        for where, more in (("here", []), ("there", ["--scheduler", address])):
            cli("assign", sample / "metaclusters.npz", "logs/access.log", "logs/access.log.1", "-o", f"{where}/", *more)
            cli("assign", sample / "clusters.npz", sample / "events.npz", "-o", f"{where}/all.npz", *more)
        here, there = ([file.read_bytes() for file in sorted(Path(each).iterdir())] for each in ("here", "there"))
        assert (len(here), here) == (3, there)

        grid = ("sweep", sample / "events.npz", "-k", "2,3,4")
        assert cli(*grid, "--scheduler", address).stdout == cli(*grid).stdout
        cli("run", sample_logs, "-o", "out", "--scheduler", address)
        assert Path("out/metaclusters.npz").read_bytes() == (sample / "metaclusters.npz").read_bytes()


def test_stdin_cannot_go_to_a_cluster():
    with pytest.raises(timeclust.OptionError, match="stdin"):
        timeclust.parse("-", scheduler="tcp://127.0.0.1:1")
