"""A real Slurm: a controller and two one-CPU nodes, on the loopback of a network of their own."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from conftest import Temper, require

CONFIGURATION = """
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
AuthType=auth/munge
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool-%n
SlurmctldPidFile={folder}/controller.pid
SlurmdPidFile={folder}/%n.pid
ProctrackType=proctrack/linuxproc
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1,requeue_delay=0
SlurmdParameters=config_overrides
ReturnToService=2
NodeName=node1 NodeHostname=localhost NodeAddr=127.0.0.1 Port=17001 CPUs=1
NodeName=node2 NodeHostname=localhost2 NodeAddr=127.0.0.1 Port=17002 CPUs=1
PartitionName=both Nodes=node1,node2 Default=YES State=UP
"""

# With no address but 127.0.0.1, the C library looks up no names. Node 2 has one CPU, so its shards differ.
START = """
hostname localhost
ip link set lo up
ip address add 127.0.0.2/8 dev lo
head -c 128 /dev/urandom >munge.key
chmod 600 munge.key
munged --force --key-file="$PWD/munge.key" --socket="$PWD/munge.socket" --pid-file="$PWD/munge.pid" \\
  --log-file="$PWD/munge.log" --seed-file="$PWD/munge.seed"
slurmd -D -N node1 &
taskset -c "$1" slurmd -D -N node2 &
touch started
slurmctld -D
"""


class Cluster:
    def __init__(self, holder, folder):
        self.enter = ["nsenter", f"--net=/proc/{holder.pid}/ns/net"]
        self.folder = folder

    def __call__(self, *command):
        return subprocess.run([*self.enter, *command], capture_output=True, text=True, check=False).stdout

    def tasks(self, states="all"):
        """The job and the task of each."""
        listing = self("squeue", "--noheader", "--array", f"--states={states}", "--format=%F %K")
        return sorted(tuple(map(int, line.split())) for line in listing.splitlines())


@contextmanager
def running_cluster(monkeypatch):
    monkeypatch.setenv("PATH", os.environ["PATH"] + ":/usr/sbin:/sbin")
    programs = ["slurmctld", "slurmd", "sbatch", "munged", "ip"]
    require(all(map(shutil.which, programs)), "Debian's slurmctld, slurmd, slurm-client, munge and iproute2")
    require(subprocess.run(["unshare", "--net", "true"], check=False).returncode == 0, "root, to run Slurm")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "slurm.conf").write_text(CONFIGURATION.format(folder=folder))
        monkeypatch.setenv("SLURM_CONF", str(folder / "slurm.conf"))
        apart = ["unshare", "--net", "--uts", "--pid", "--mount-proc", "--fork", "--kill-child"]
        with (folder / "log").open("w") as log:
            holder = subprocess.Popen(
                [*apart, "sh", "-ec", START, "-", str(max(os.sched_getaffinity(0)))],
                cwd=folder,
                stdout=log,
                stderr=log,
            )
        cluster = Cluster(holder, folder)
        try:
            Temper.wait_until(lambda: (folder / "started").exists() or holder.poll() is not None)
            Temper.wait_until(lambda: holder.poll() is not None or cluster("sinfo", "-ho%A") == "0/2\n")
            assert holder.poll() is None, (folder / "log").read_text()
            yield cluster
        finally:
            holder.kill()
            holder.wait()
