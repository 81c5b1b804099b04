"""Logins, roles and limits, on servers and certificates that the tests make."""

import codecs
import os
import shutil
import subprocess
from pathlib import Path

import grpc
import numpy as np
import pytest

import costd
from harness import (
    ENDLESS,
    QUICK,
    Costctl,
    Daemon,
    make_model,
    node,
    records_csv,
    save,
    start_costd,
)
from rpc import SERVICE, Rpc

READER, WRITER = "r3ad" * 8, "wr1te" * 8
WRITES = {
    *("UploadWeights", "Measure", "Run", "Session", "Convert", "Calibrate", "FileResults"),
    *("SubmitMeasurement", "CancelOperation", "RegisterProgram", "UnregisterProgram"),
    *("ImportRecords", "ImportStaticTable", "BackUpStore", "CheckStore", "PruneStore"),
    *("Sample", "RecordRun"),
}


@pytest.fixture(scope="session")
def pem(tmp_path_factory):
    """The folder of an authority, of those that it signed, and of a stranger who signed its own."""
    if not shutil.which("openssl"):
        pytest.skip("needs openssl; scripts/test has it")
    folder = tmp_path_factory.mktemp("pem")

    def make(file, name, *flags):
        key = ("-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes")
        files = ("-keyout", f"{file}.key", "-out", f"{file}.pem")
        command = ["openssl", "req", "-x509", *key, *files, "-subj", f"/CN={name}", *flags]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)

    make("ca", "authority")
    make("stranger", "writer")
    signed = ("-CA", "ca.pem", "-CAkey", "ca.key", "-addext", "basicConstraints=CA:false")
    make("server", "server", *signed, "-addext", "subjectAltName=IP:127.0.0.1")
    for name in ("reader", "writer"):
        make(name, name, *signed)
    return folder


@pytest.fixture
def tokens(tmp_path):
    text = f"# ours\r\n\r\nREAD\t{READER}  the scheduler\r\n write {WRITER}\r\n"
    (path := tmp_path / "tokens").write_bytes(codecs.BOM_UTF8 + text.encode())
    return path


def tls_flags(pem):
    return ("--tls-cert", pem / "server.pem", "--tls-key", pem / "server.key")


@pytest.fixture
def guarded(pem, tokens, tmp_path):
    logins = ("--tokens", tokens, "--client-ca", pem / "ca.pem", "--writers", "other, writer")
    with Daemon(tmp_path, None, *tls_flags(pem), *logins) as daemon:
        daemon.costctl = Costctl(tmp_path, "--server", daemon.address, "--ca", pem / "ca.pem")
        yield daemon


def trusting(pem):
    return grpc.ssl_channel_credentials((pem / "ca.pem").read_bytes())


def test_a_public_address_needs_tls_and_a_login(pem, tokens, tmp_path):
    for flags in ((), tls_flags(pem), ("--tokens", tokens)):
        result = start_costd(tmp_path, "--listen", "0.0.0.0:0", *flags)
        assert (result.returncode, "--insecure" in result.stderr) == (2, True)
    assert "--insecure" in start_costd(tmp_path, "--metrics", "0.0.0.0:0").stderr
    assert not (tmp_path / "other.db").exists()
    with Daemon(tmp_path, "0.0.0.0:0", *tls_flags(pem), "--tokens", tokens) as daemon:
        address = daemon.address.replace("0.0.0.0", "127.0.0.1")
        assert Rpc(address, READER, trusting(pem)).status("Ping")[0] == "OK"
        assert Rpc(address, READER).status("Ping")[0] == "UNAVAILABLE"


@pytest.mark.parametrize("encrypted", [False, True])
def test_every_call_checks_its_role(encrypted, pem, tokens, tmp_path):
    with Daemon(
        tmp_path, None, "--tokens", tokens, *(tls_flags(pem) if encrypted else ())
    ) as daemon:

        def client(token):
            return Rpc(daemon.address, token, trusting(pem) if encrypted else None)

        def refused(token, code):
            rpc = client(token)
            return {name for name in SERVICE.methods_by_name if rpc.status(name)[0] == code}

        # The reader goes first, so that there are remembered replies to be kept from the others.
        assert refused(READER, "PERMISSION_DENIED") == WRITES
        for token in (None, READER[:-1], READER * 2, WRITER.upper()):
            assert refused(token, "UNAUTHENTICATED") == set(SERVICE.methods_by_name)
        refining = {"workload": {"program_id": client(READER).upload("demo")}, "refine_seconds": 1}
        assert client(WRITER).status("Estimate", **refining)[0] == "OK"
        assert client(READER).status("Estimate", **refining)[0] == "PERMISSION_DENIED"
        assert client(READER).status("EstimateBatch", requests=[refining])[0] == "PERMISSION_DENIED"


def test_costctl_logs_in_with_a_token_or_a_certificate(guarded, pem, tmp_path, monkeypatch):
    costctl = guarded.costctl

    def certificate(name):
        return ("--cert", pem / f"{name}.pem", "--key", pem / f"{name}.key")

    assert "COSTD_TOKEN" in costctl.error("list", status=3)
    costctl.measure("demo", *certificate("writer"))
    costctl("estimate", "demo", *certificate("reader"))
    assert "may only read" in costctl.error("measure", "demo", *certificate("reader"), status=3)
    costctl.error("list", *certificate("stranger"), status=3)
    monkeypatch.setenv("COSTD_TOKEN", READER)
    costctl("list")
    assert "may only read" in costctl.error("measure", *ENDLESS, "--local", status=3)
    (tmp_path / "token").write_bytes(codecs.BOM_UTF8 + f"{WRITER}\r\n".encode())
    costctl.measure("demo", "--local", "--token-file", tmp_path / "token")
    distrusting = Costctl(tmp_path, "--server", guarded.address, "--ca", pem / "stranger.pem")
    assert "TLS" in distrusting.error("list", status=3)


def test_python_logs_in_too(guarded, pem):
    with costd.connect(guarded.address, ca=pem / "ca.pem", token=READER):
        assert costd.estimate("demo").macs == 10
        with pytest.raises(costd.AccessError, match="may only read"):
            costd.measure("demo")
    own = {"cert": pem / "writer.pem", "key": pem / "writer.key"}
    with costd.connect(guarded.address, ca=pem / "ca.pem", **own):
        assert costd.measure("demo", budget_seconds=0.02).id == 1


def test_health_needs_no_login_and_reflection_does(guarded, pem):
    channel = Rpc(guarded.address, None, trusting(pem)).channel
    assert channel.unary_unary("/grpc.health.v1.Health/Check")(b"") == b"\x08\x01"
    reflection = channel.stream_stream("/grpc.reflection.v1.ServerReflection/ServerReflectionInfo")
    with pytest.raises(grpc.RpcError, match="UNAUTHENTICATED"):
        list(reflection(iter([b"\x3a\x00"])))


def test_no_client_sends_a_token_over_a_network_in_the_clear(tmp_path, monkeypatch):
    monkeypatch.setenv("COSTD_TOKEN", READER)
    assert "unencrypted" in Costctl(tmp_path, "--server", "0.0.0.0:1").error("list")
    with pytest.raises(costd.InvalidArgumentError, match="unencrypted"):
        costd.connect("0.0.0.0:1")


def test_tokens_reach_no_log_message_or_process_list(tokens, start, tmp_path, monkeypatch):
    monkeypatch.setenv("COSTD_TOKEN", WRITER)
    with monkeypatch.context() as tracing:
        tracing.setenv("GRPC_TRACE", "all")
        daemon = Daemon(tmp_path, None, "--tokens", tokens)
    with daemon:
        seen = [Rpc(daemon.address, token).status("Measure")[1] for token in (READER, READER + "x")]
        client = start(daemon.costctl, "measure", *ENDLESS)
        worker = daemon.worker()
        seen += [
            Path(f"/proc/{pid}/cmdline").read_text() for pid in (daemon.process.pid, client.pid)
        ]
        seen += [Path(f"/proc/{worker}/{name}").read_text() for name in ("cmdline", "environ")]
        seen.append(daemon.log.read_text())
    for line in (f"{WRITER} write", f"write{WRITER}", f"write {WRITER[:10]}"):
        tokens.write_text(f"read {READER}\n{line}\n")
        seen.append(start_costd(tmp_path, "--tokens", tokens).stderr)
        assert "line 2" in seen[-1]
    assert not [text for text in seen if READER[:8] in text or WRITER[:10] in text]


def test_settings_that_cannot_work_are_named(pem, tokens, tmp_path):
    tokens.write_text("# none yet\n")
    cases = {
        "holds no token": ("--tokens", tokens),
        "needs both": ("--tls-cert", pem / "server.pem"),
        "need TLS": ("--client-ca", pem / "ca.pem"),
        "PEM": ("--tls-cert", tokens, "--tls-key", tokens),
        "the key is the certificate's": (
            "--tls-cert",
            pem / "ca.pem",
            "--tls-key",
            pem / "server.key",
        ),
    }
    for words, flags in cases.items():
        result = start_costd(tmp_path, "--listen", "127.0.0.1:0", *flags)
        assert (result.returncode in (2, 3), words in result.stderr) == (True, True), result.stderr


def test_uploads_past_the_limit_are_refused(tmp_path):
    weights = {"w": np.ones(1_000_000, "f4")}
    model = save(make_model([node("Neg", "w")], {}, weights), tmp_path / "m.onnx")
    with Daemon(tmp_path, None, "--upload-limit", "2MB") as daemon:
        assert "--upload-limit" in daemon.costctl.error("measure", model, *QUICK)
        assert "--upload-limit" in daemon.costctl.error(
            "import", records_csv(tmp_path / "a.csv", 60000)
        )
        assert sum(map(os.path.getsize, (tmp_path / "served.db.cache").iterdir())) < 100_000
        daemon.costctl("import", records_csv(tmp_path / "a.csv", 600))


def test_sessions_past_the_limit_are_refused(tmp_path):
    with Daemon(tmp_path, None, "--session-limit", "1") as daemon, costd.connect(daemon.address):
        kept = costd.create_predictor(costd.Config("demo"))
        with pytest.raises(costd.TooLargeError, match="--session-limit"):
            costd.create_predictor(costd.Config("demo"))
        assert kept.get_input_names() == ["X"]
