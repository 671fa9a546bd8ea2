"""Real servers for the tests, on loopback only."""

import getpass
import os
import shutil
import signal
import socket
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from perfloom.system.temporary import is_running


class Sshd:
    """A board: an sshd whose sessions have their own /tmp and lock, and no Python or compiler.

    pi-b's shell and tools are BusyBox's.
    """

    UTILITIES = "sh cat chmod grep head mkdir mv rm sed sleep tail tar uname wc"

    def __init__(self, folder, keys, wait_for):
        self.folder, self.wait_for = folder, wait_for
        for name in ("tmp", "bin"):
            (folder / name).mkdir(parents=True)
        for tool in (*self.UTILITIES.split(), "qemu-arm"):
            is_busybox = folder.name == "pi-b" and tool != "qemu-arm"
            if path := shutil.which("busybox" if is_busybox else tool):
                (folder / "bin" / tool).symlink_to(path)
        # The real one would wait for all that other tests have written.
        (folder / "bin/sync").symlink_to(shutil.which("true"))
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        variables = f"TMPDIR={folder}/tmp PERFLOOM_LOCK={folder}/lock BOARD={folder.name}"
        (folder / "sshd_config").write_text(
            f"ListenAddress 127.0.0.1:{self.port}\nHostKey {keys}/host\nPidFile none\n"
            f"AuthorizedKeysFile {keys}/user.pub\nStrictModes no\nPasswordAuthentication no\n"
            # Its own HOME keeps the tester's shell start-up files out of it.
            f"SetEnv {variables} HOME={folder} PATH={folder}/bin\n"
        )
        self.start()

    def start(self):
        command = [shutil.which("sshd"), "-De", "-f", self.folder / "sshd_config"]
        with (self.folder / "log").open("w") as log:
            self.process = subprocess.Popen(command, stderr=log)
        self.wait_for(lambda: "listening" in (self.folder / "log").read_text())

    def kill(self, everything):
        """Drops the link or, with `everything`, does what a power cut does."""
        children = psutil.Process(self.process.pid).children(recursive=True)
        self.process.kill()
        self.process.wait()
        for child in children:
            with suppress(psutil.NoSuchProcess):
                if everything or child.name().startswith("sshd"):
                    child.kill()
        if everything:
            self.wait_for(lambda: not any(is_running(child.pid) for child in children))
            shutil.rmtree(self.folder / "tmp")
            (self.folder / "tmp").mkdir()


@pytest.fixture
def boards(tmp_path, wait_for):
    """Two servers by their host names, and the target's `ssh_options` that reach them."""
    (keys := tmp_path / "keys").mkdir()
    for name in ("host", "user"):
        subprocess.run(["ssh-keygen", "-qN", "", "-t", "ed25519", "-f", keys / name], check=True)
    if os.geteuid() == 0:
        Path("/run/sshd").mkdir(exist_ok=True)
    servers = {name: Sshd(tmp_path / name, keys, wait_for) for name in ("pi-a", "pi-b")}
    (keys / "known").write_text(f"board {(keys / 'host.pub').read_text()}")
    (keys / "config").write_text(
        "".join(f"Host {name}\n Port {server.port}\n" for name, server in servers.items())
        + f"Host *\n HostName 127.0.0.1\n User {getpass.getuser()}\n IdentityFile {keys}/user\n"
        f" UserKnownHostsFile {keys}/known\n HostKeyAlias board\n"
        # The default takes several times as long as the rest of a connection.
        " KexAlgorithms curve25519-sha256\n"
    )
    yield servers, ["-F", str(keys / "config")]
    for server in servers.values():
        if server.process.poll() is None:
            server.kill(everything=True)


@pytest.fixture
def slurm(wait_for):
    """A cluster of two nodes. Yields the words that run a command beside it.

    It lives in a network namespace with only loopback, as srun listens on every address.
    """
    if os.geteuid() != 0:
        pytest.skip("a test cluster needs root")
    # munged wants a short socket path under folders that all may enter.
    folder = Path(tempfile.mkdtemp(prefix="slurm-", dir="/tmp"))
    folder.chmod(0o755)
    head = socket.gethostname().split(".")[0]
    settings = {
        "ClusterName": "test",
        "SlurmctldHost": f"{head}(127.0.0.1)",
        "SlurmUser": "root",
        "AuthInfo": f"socket={folder}/munge",
        "StateSaveLocation": folder / "state",
        "SlurmdSpoolDir": folder / "spool-%n",
        "SlurmctldPidFile": folder / "controller.pid",
        "SlurmdPidFile": folder / "%n.pid",
        "ProctrackType": "proctrack/linuxproc",
        "SelectType": "select/cons_tres",
        "SelectTypeParameters": "CR_CPU",
        "SlurmdParameters": "config_overrides",
        "SchedulerParameters": "batch_sched_delay=0",
        "MinJobAge": 3600,
        "GresTypes": "gpu",
        "NodeName": "node[1-2] NodeAddr=127.0.0.[1-2] Port=[7001-7002] CPUs=4 RealMemory=16000 "
        "Gres=gpu:1",
        "TmpFS": folder / "tmp-%n",
        "PartitionName": "main Nodes=ALL Default=YES State=UP",
    }
    (folder / "slurm.conf").write_text("".join(f"{k}={v}\n" for k, v in settings.items()))
    for node in ("node1", "node2"):
        (folder / f"tmp-{node}").mkdir()
    (folder / "gres.conf").write_text("Name=gpu File=/dev/null\n")
    (folder / "key").touch(0o600)
    (folder / "key").write_bytes(os.urandom(256))
    # The job-step plugin drops SLURM_CONF, and a real cluster has the file where srun looks.
    (folder / "srun").write_text(
        f'#!/bin/sh\nSLURM_CONF={folder}/slurm.conf exec {shutil.which("srun")} "$@"\n'
    )
    (folder / "srun").chmod(0o755)
    up = "ip link set lo up; ip addr add 127.0.0.2/8 dev lo; echo up; exec sleep infinity"
    started = [subprocess.Popen(["unshare", "--net", "sh", "-ec", up], stdout=subprocess.PIPE)]
    inside = ["nsenter", f"--net=/proc/{started[0].pid}/ns/net", "env"]
    inside += [f"SLURM_CONF={folder}/slurm.conf", f"PATH={folder}:{os.environ['PATH']}"]

    def daemon(*words):
        with (folder / "daemons.log").open("a") as log:
            started.append(subprocess.Popen([*inside, *words], stdout=log, stderr=log))

    def is_idle():
        listed = subprocess.run([*inside, "sinfo", "-ho%D %t"], capture_output=True)
        return listed.stdout == b"2 idle\n"

    try:
        assert started[0].stdout.readline() == b"up\n"
        files = [f"--{name}-file={folder}/{name}" for name in ("key", "pid", "seed")]
        daemon("munged", "--foreground", f"--socket={folder}/munge", *files)
        wait_for((folder / "munge").exists)
        daemon("slurmctld", "-D")
        for node in ("node1", "node2"):
            daemon("unshare", "--uts", "sh", "-ec", f"hostname {node}; exec slurmd -D -N {node}")
        wait_for(is_idle)
        yield inside
        subprocess.run([*inside, "scancel", "--partition=main"], check=True)
    finally:
        for process in reversed(started):
            process.send_signal(signal.SIGTERM)
            process.wait()
        shutil.rmtree(folder)
