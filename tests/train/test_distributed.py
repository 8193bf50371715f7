import os
import shutil
import socket
import subprocess
import sys

import pytest

import yolokit
from tests.support.runs import arguments, assert_alike, log_of
from yolokit.training import run_folder


def torchrun(*options):
    return [sys.executable, "-m", "torch.distributed.run", *options]


def test_two_processes_train_as_one(job, tmp_path):
    # Batch norm's statistics are per process, so only with fixed ones can the results be equal.
    yolokit.train(
        **job, out=tmp_path / "one", epochs=4, batch=8, optimizer="sgd", freeze_statistics=True
    )
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    launch = torchrun("--nproc-per-node=2", "--master-addr=127.0.0.1", f"--master-port={port}")
    command = arguments(
        job, tmp_path / "two", "--epochs=4", "--batch=8", "--optimizer=sgd", "--freeze-statistics"
    )
    printed = subprocess.check_output(
        [*launch, *command], env={**os.environ, "GLOO_SOCKET_IFNAME": "lo"}, timeout=200
    )
    assert_alike(tmp_path / "two", tmp_path / "one")
    assert printed.count(b"Next:") == 1 and len(log_of(tmp_path / "two")) == 4


@pytest.fixture
def two_hosts():
    """Two network namespaces joined by a cable, with nothing else in reach."""
    hosts = [f"yolokit-{os.getpid()}-{n}" for n in range(2)]
    if (
        not shutil.which("ip")
        or subprocess.run(["ip", "netns", "add", hosts[0]], capture_output=True).returncode
    ):
        pytest.skip("needs the right to make network namespaces")
    steps = [
        f"netns add {hosts[1]}",
        f"link add cable netns {hosts[0]} type veth peer name cable netns {hosts[1]}",
    ]
    for number, host in enumerate(hosts, 1):
        steps += [
            f"-n {host} {step}"
            for step in (
                f"addr add 10.77.0.{number}/24 dev cable",
                "link set cable up",
                "link set lo up",
            )
        ]
    try:
        for step in steps:
            subprocess.run(["ip", *step.split()], check=True)
        yield hosts
    finally:
        for host in hosts:
            subprocess.run(["ip", "netns", "delete", host])


def test_two_machines_without_a_shared_disk_resume_a_run(job, two_hosts, tmp_path, monkeypatch):
    job |= {"epochs": 6, "batch": 8, "optimizer": "sgd"}
    yolokit.train(**job, out=tmp_path / "one", freeze_statistics=True)
    save = run_folder.RunFolder.write_state

    def save_and_stop(*saved):
        save(*saved)
        raise KeyboardInterrupt

    monkeypatch.setattr(run_folder.RunFolder, "write_state", save_and_stop)
    with pytest.raises(KeyboardInterrupt):
        yolokit.train(**job, out=tmp_path / "host0", freeze_statistics=True)
    environment, processes = {**os.environ, "GLOO_SOCKET_IFNAME": "cable"}, []
    for rank, host in enumerate(two_hosts):
        launch = torchrun("--nnodes=2", f"--node-rank={rank}", "--master-addr=10.77.0.1")
        command = ["timeout", "200", *launch, *arguments(job, tmp_path / f"host{rank}", "--resume")]
        processes.append(subprocess.Popen(["ip", "netns", "exec", host, *command], env=environment))
    assert [process.wait() for process in processes] == [0, 0]
    assert_alike(tmp_path / "host0", tmp_path / "one")
    assert not (tmp_path / "host1").exists()
