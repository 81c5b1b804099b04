"""The example in examples/slurm, and `bench --slurm`, through a Slurm that the test starts."""

import getpass
import os
import re
import shutil
import socket
import subprocess
from contextlib import ExitStack

import pytest

from harness import BIN, ROOT, json_file, wait_for

pytestmark = pytest.mark.skipif(
    not (os.environ.get("COSTD_SLURM") and shutil.which("slurmctld")),
    reason="needs slurm-wlm and COSTD_SLURM=1; scripts/check-all slurm sets that",
)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def slurm(*words):
    return subprocess.run(words, capture_output=True, text=True, timeout=900)


@pytest.fixture
def cluster(tmp_path, monkeypatch):
    """It kills a job whose processes together hold more than it asked for, looking each second."""
    host, user = socket.gethostname().split(".")[0], getpass.getuser()
    (tmp_path / "slurm.conf").write_text(f"""
        ClusterName=test
        SlurmctldHost={host}(127.0.0.1)
        SlurmctldPort={free_port()}
        SlurmdPort={free_port()}
        SlurmUser={user}
        SlurmdUser={user}
        AuthType=auth/munge
        AuthInfo=socket={tmp_path}/munge.socket
        StateSaveLocation={tmp_path}/state
        SlurmdSpoolDir={tmp_path}/spool
        SlurmctldPidFile={tmp_path}/slurmctld.pid
        SlurmdPidFile={tmp_path}/slurmd.pid
        CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
        MailProg=/bin/true
        ProctrackType=proctrack/linuxproc
        SelectType=select/cons_tres
        SelectTypeParameters=CR_CPU_Memory
        JobAcctGatherType=jobacct_gather/linux
        JobAcctGatherFrequency=1
        JobAcctGatherParams=OverMemoryKill
        SlurmdParameters=config_overrides
        NodeName={host} NodeAddr=127.0.0.1 CPUs={os.cpu_count()} RealMemory=8000
        PartitionName=all Nodes=ALL Default=YES
    """)
    monkeypatch.setenv("SLURM_CONF", str(tmp_path / "slurm.conf"))
    monkeypatch.setenv("PATH", f"{BIN}:{os.environ['PATH']}")
    monkeypatch.chdir(tmp_path)
    (tmp_path / "munge.key").write_bytes(os.urandom(64))
    files = [f"--{name}-file={tmp_path}/munge.{name}" for name in ("key", "pid", "seed", "log")]
    with ExitStack() as stack:

        def start(*command):
            log = stack.enter_context((tmp_path / f"{command[0]}.out").open("w"))
            stack.callback(
                stack.enter_context(subprocess.Popen(command, stdout=log, stderr=log)).terminate
            )

        start("munged", "--foreground", "--force", f"--socket={tmp_path}/munge.socket", *files)
        wait_for((tmp_path / "munge.socket").exists)
        start("slurmctld", "-D")
        start("slurmd", "-D")
        wait_for(lambda: "idle" in slurm("sinfo").stdout)
        yield


def facts_of(job):
    return dict(re.findall(r"(\w+)=(\S+)", slurm("scontrol", "show", "job", job).stdout))


@pytest.mark.usefixtures("cluster")
def test_a_job_ends_inside_its_quoted_limits(tmp_path):
    model = ("resnet50", "--dim", "batch=4")
    assert slurm("costctl", "measure", *model).returncode == 0
    result = slurm(ROOT / "examples/slurm/submit.sh", "200", *model)
    assert result.returncode == 0, result.stderr
    facts = facts_of(job := result.stdout.strip())
    print(result.stderr, facts["RunTime"])
    assert facts["JobState"] == "COMPLETED"
    assert f"--time={facts['TimeLimit']}\n#SBATCH --mem={facts['MinMemoryNode']}\n" in result.stderr
    assert facts["RunTime"] <= facts["TimeLimit"]
    assert (tmp_path / f"costd-{job}/output_0.npy").exists()

    # The limit is real, and not far too generous.
    third = int(facts["MinMemoryNode"].removesuffix("M")) // 3
    command = f"costctl run {' '.join(model)} --steps 200 --output-dir out"
    starved = slurm("sbatch", "--parsable", "--wait", f"--mem={third}M", "--wrap", command)
    assert starved.returncode != 0
    assert "emory limit" in (tmp_path / f"slurm-{starved.stdout.strip()}.out").read_text()


@pytest.mark.usefixtures("cluster")
def test_a_job_array_of_shards_makes_one_run(daemon, tmp_path):
    cases = [{"op": ["Relu", "Exp", "Tanh"], "inputs": ["64", "64x64"]}]
    suite = json_file(tmp_path / "it's $a suite.json", cases=cases, rounds=2, budget_seconds=0.001)
    label = "night '1' $(touch owned)"
    flags = ("--label", label, "--slurm", "--shards", 3, "--wait", "--sbatch=--mem=2G")
    reply = daemon.costctl.json("bench", suite, *flags)
    assert (reply["run"]["label"], (tmp_path / "owned").exists()) == (label, False)
    assert [each["rounds"] for each in reply["results"]] == [[0, 1]] * 6
    assert len(list(tmp_path.glob("slurm-*_?.out"))) == 3
