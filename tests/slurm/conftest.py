"""A real Slurm of one node on loopback, from Debian's slurmctld, slurmd, slurm-client and munge."""

import getpass
import os
import shutil
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

CONFIGURATION = """
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
SlurmUser={user}
SlurmdUser={user}
# A job that was requeued waits until its credential has expired.
AuthInfo=socket={folder}/munge.socket,cred_expire=5
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
MailProg=/bin/true
MpiDefault=none
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SlurmdParameters=config_overrides
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=sched_interval=1,batch_sched_delay=0
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
NodeName=localhost NodeAddr=127.0.0.1 CPUs=2
PartitionName=usual Nodes=localhost Default=YES PriorityTier=1
PartitionName=urgent Nodes=localhost PriorityTier=2
"""


def free_ports(count):
    sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [each.getsockname()[1] for each in sockets]
    for each in sockets:
        each.close()
    return ports


@pytest.fixture(scope="session", autouse=True)
def slurm():
    # The path of a socket must be short.
    folder, daemons = Path(tempfile.mkdtemp(prefix="slurm")), []
    for name in ("state", "spool"):
        (folder / name).mkdir()
    (folder / "munge.key").touch(0o600)
    (folder / "munge.key").write_bytes(os.urandom(128))
    configuration = CONFIGURATION.format(ports=free_ports(2), user=getpass.getuser(), folder=folder)
    (folder / "slurm.conf").write_text(configuration)

    def start(*words, until):
        with (folder / f"{words[0]}.log").open("w") as log:
            daemons.append(subprocess.Popen(words, stdout=log, stderr=log))
        deadline = time.monotonic() + 60
        while not until():
            is_hopeful = daemons[-1].poll() is None and time.monotonic() < deadline
            assert is_hopeful, (folder / f"{words[0]}.log").read_text()
            time.sleep(0.2)

    def node():
        return subprocess.run(["sinfo", "--noheader", "--format=%t"], capture_output=True, text=True).stdout

    with pytest.MonkeyPatch.context() as patch:
        # Nothing here may reach a cluster that the machine belongs to.
        for name in [name for name in os.environ if name.startswith(("SLURM_", "SBATCH_"))]:
            patch.delenv(name)
        patch.setenv("SLURM_CONF", str(folder / "slurm.conf"))
        patch.setenv("PATH", os.environ["PATH"] + ":/usr/sbin")
        try:
            files = [f"--{kind}-file={folder}/munge.{kind}" for kind in ("key", "pid", "seed", "log")]
            munged = ["munged", "--foreground", "--force", f"--socket={folder}/munge.socket", *files]
            start(*munged, until=(folder / "munge.socket").exists)
            start("slurmctld", "-D", until=node)
            start("slurmd", "-D", "-N", "localhost", until=lambda: "idle\n" in node())
            yield
            subprocess.run(["scancel", f"--user={getpass.getuser()}"], check=True)
            while subprocess.check_output(["squeue", "--noheader"]):
                time.sleep(0.2)
        finally:
            for daemon in reversed(daemons):
                daemon.terminate()
                daemon.wait()
            shutil.rmtree(folder)
