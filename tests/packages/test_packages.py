"""Each way to install, used where the checkout and the toolchain cannot be seen.

`scripts/check-all packages` writes dist/ and runs these.
"""

import json
import os
import re
import shutil
import subprocess
import zipfile
from pathlib import Path

import pytest

from harness import ROOT, wait_for

TOOLCHAIN = Path(os.environ["CMAKE_PREFIX_PATH"])
# As it was before the scripts put the toolchain and the tests' Python on it.
PATH = ":".join(
    each for each in os.environ["PATH"].split(":") if not each.startswith(str(TOOLCHAIN.parent))
)
HIDE = 'mount -t tmpfs none "$1" && mount -t tmpfs none "$2" && shift 2 && exec "$@"'

USE_FROM_PYTHON = """
import costd
assert costd.measure("demo", budget_seconds=0.02).source == "measured"
assert costd.estimate("resnet50", device="h100-sxm").source == "learned"
"""
BESIDE_FRAMEWORKS = """
import numpy as np, onnxruntime, paddle, torch, costd
module, x = torch.nn.Linear(8, 4), torch.ones(2, 8)
assert costd.measure(module, example_inputs=x, budget_seconds=0.02).macs == 64
torch.onnx.export(module.eval(), (x,), "linear.onnx", input_names=["x"])
[ours] = costd.run("linear.onnx", inputs={"x": x.numpy()}).values()
weight, bias = (paddle.to_tensor(each.detach().numpy()) for each in module.parameters())
for theirs in (
    module(x).detach().numpy(),
    onnxruntime.InferenceSession("linear.onnx").run(None, {"x": x.numpy()})[0],
    (paddle.ones([2, 8]) @ weight.T + bias).numpy(),
):
    np.testing.assert_allclose(ours, theirs, atol=1e-5)
"""


class Elsewhere:
    """Runs commands in a mount namespace of their own, with a new home."""

    def __init__(self, folder):
        self.folder = folder
        # How to reach a package index stays.
        kept = re.compile(r"PIP_.*|.*_proxy|.*_CA_BUNDLE|SSL_CERT_.*", re.IGNORECASE)
        self.variables = {name: value for name, value in os.environ.items() if kept.fullmatch(name)}
        self.variables |= {"PATH": PATH, "HOME": str(folder), "CUDA_VISIBLE_DEVICES": ""}

    def start(self, *command, **options):
        hiding = ["unshare", "--map-root-user", "--mount", "sh", "-c", HIDE, "sh", ROOT, TOOLCHAIN]
        return subprocess.Popen(
            [*hiding, *command], cwd=self.folder, env=self.variables, text=True, **options
        )

    def __call__(self, *command, status=0):
        process = self.start(*command, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        printed, errors = process.communicate(timeout=900)
        assert process.returncode == status, printed + errors
        return printed + errors if status else printed


@pytest.fixture
def elsewhere(tmp_path):
    run = Elsewhere(tmp_path)
    assert run("find", ROOT, TOOLCHAIN, "-mindepth", "1") == ""
    return run


def packaged(pattern):
    [path] = ROOT.glob(f"dist/{pattern}")
    return path


def new_environment(folder):
    subprocess.run([shutil.which("python3", path=PATH), "-m", "venv", folder], check=True)
    return folder


def pip_install(environment, *requirements):
    subprocess.run(
        [environment / "bin/python", "-m", "pip", "install", "--quiet", *requirements], check=True
    )


def measure_estimate_and_serve(run, prefix, with_server=lambda address: None):
    def ask(*words):
        return json.loads(run(prefix / "bin/costctl", "--json", *words))

    assert ask("measure", "resnet50", "--budget", "0.1")["source"] == "SOURCE_MEASURED"
    assert ask("estimate", "resnet50", "--dim", "batch=3")["source"] == "SOURCE_LEARNED"
    assert ask("estimate", "resnet50", "--device", "h100-sxm")["source"] == "SOURCE_LEARNED"
    assert ask("static", "get", "conv2d")["rows"]
    refusal = run(prefix / "bin/costctl", "measure", "demo", "--device", "gpu", status=3)
    assert "cannot open shared object" not in refusal or re.search(r"libcu|libnv", refusal)
    log = run.folder / "costd.log"
    with log.open("w") as stream:
        daemon = run.start(
            prefix / "bin/costd", "--db", "served.db", "--listen", "127.0.0.1:0", stderr=stream
        )
    try:
        address = wait_for(lambda: re.search(r"listening on (\S+).*\n", log.read_text()))[1]
        assert ask("--server", address, "measure", "demo", "--budget", "0.02")["ops"]
        with_server(address)
    finally:
        daemon.terminate()
    assert daemon.wait(60) == 0


def build_the_manuals_example(run, prefix):
    """With the machine's own CMake and compiler. Gives a check that takes a server's address."""
    manual = (ROOT / "docs/rpc.md").read_text()
    for language, name in (("cmake", "CMakeLists.txt"), ("cpp", "example.cc")):
        (run.folder / name).write_text(re.search(f"```{language}\n(.*?)```", manual, re.DOTALL)[1])
    run("cmake", "-B", "example", f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", "example")

    def check(address):
        printed = run("example/example", address, "demo")
        assert re.fullmatch(r"measured [\d.]+ us\nat a batch of 64, under [\d.]+ us\n", printed)
        assert "nothing.onnx" in run("example/example", address, "nothing.onnx", status=1)

    return check


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("archive")
    subprocess.run(["tar", "-C", folder, "-xf", packaged("*.tar.gz")], check=True)
    [top] = folder.iterdir()
    return top.rename(folder / "moved, with spaces")


def test_the_archive(unpacked, elsewhere, tmp_path):
    # As on a machine whose LD_LIBRARY_PATH has other releases of our libraries.
    (tmp_path / "other").mkdir()
    for name in ("libdnnl.so.3", "libcrypto.so.3"):
        (tmp_path / "other" / name).write_text("no library")
    elsewhere.variables["LD_LIBRARY_PATH"] = str(tmp_path / "other")
    measure_estimate_and_serve(elsewhere, unpacked)
    (tmp_path / "link").symlink_to(unpacked / "bin/costctl")
    assert "demo" in elsewhere("./link", "measure", "demo", "--budget", "0.02")


def test_it_needs_only_the_c_library_that_the_wheel_names(unpacked):
    binaries = [*unpacked.glob("bin/*"), *unpacked.glob("libexec/costd/*")]
    tables = subprocess.check_output(
        ["readelf", "--wide", "--dynamic", "--version-info", *binaries], text=True
    )
    newest = max(int(minor) for minor in re.findall(r"GLIBC_2\.(\d+)", tables))
    assert newest <= int(re.search(r"manylinux_2_(\d+)", packaged("*.whl").name)[1])
    needed = set(re.findall(r"Shared library: \[(.*)\]", tables)) - {path.name for path in binaries}
    assert {name.split(".")[0] for name in needed} <= {
        *("ld-linux-x86-64", "libc", "libdl", "libm", "libpthread", "librt"),
        *("libcublasLt", "libcudnn"),
    }
    assert str(TOOLCHAIN) not in tables
    assert not any(
        bytes(TOOLCHAIN) in path.read_bytes() for path in unpacked.glob("libexec/costd/*")
    )


def test_it_has_protos_data_and_licences(unpacked):
    share = unpacked / "share/costd"
    subprocess.run(
        ["protoc", "-o", os.devnull, "costd/v1/service.proto"], cwd=share / "proto", check=True
    )
    assert "GENERAL PUBLIC LICENSE" in (share / "licences/GPL-3.0").read_text()
    assert json.loads((share / "data/devices.json").read_text())
    for package in ("onednn", "libgrpc", "libprotobuf", "libstdcxx", "openssl", "eigen", "cli11"):
        assert f"| {package} |" in (share / "licences/README.md").read_text()
        assert any((share / "licences" / package).iterdir())


def test_bash_completes(unpacked, elsewhere):
    script = """
        source "$1/share/bash-completion/completions/costctl"
        COMP_WORDS=("$1/bin/costctl" jobs su) COMP_CWORD=2
        _costctl && echo "${COMPREPLY[@]}"
    """
    assert elsewhere("bash", "-c", script, "bash", unpacked) == "submit\n"


def test_the_wheel(unpacked, elsewhere, tmp_path):
    with zipfile.ZipFile(packaged("*.whl")) as wheel:
        carried = {
            re.sub(r".*\.data/data/", "", re.sub(r".*\.data/scripts/", "bin/", name))
            for name in wheel.namelist()
        }
    assert {
        str(path.relative_to(unpacked)) for path in unpacked.rglob("*") if path.is_file()
    } <= carried
    environment = new_environment(tmp_path / "environment")
    pip_install(environment, packaged("*.whl"))
    measure_estimate_and_serve(elsewhere, environment)
    elsewhere(environment / "bin/python", "-c", USE_FROM_PYTHON)

    subprocess.run([environment / "bin/pip", "uninstall", "--quiet", "--yes", "costd"], check=True)
    assert [
        path
        for path in environment.rglob("*")
        if "costd" in str(path.relative_to(environment)) and path.is_file()
    ] == []
    pip_install(environment, "--no-deps", "--target", tmp_path / "target", packaged("*.whl"))
    elsewhere.variables["PYTHONPATH"] = str(tmp_path / "target")
    elsewhere(environment / "bin/python", "-c", USE_FROM_PYTHON)


def test_the_wheel_beside_three_frameworks(elsewhere, tmp_path):
    environment = tmp_path / "environment"
    torch = Path(os.environ["COSTD_TORCH"])
    subprocess.run(
        [torch / "bin/python", "-m", "venv", "--system-site-packages", environment], check=True
    )
    pip_install(
        environment,
        packaged("*.whl"),
        "onnxruntime",
        "--requirement",
        ROOT / "tests/paddle/requirements-json.txt",
    )
    elsewhere(environment / "bin/python", "-c", BESIDE_FRAMEWORKS)


def test_pip_builds_it_from_git(elsewhere, tmp_path):
    environment = new_environment(tmp_path / "environment")
    pip_install(environment, f"git+{ROOT.as_uri()}")
    measure_estimate_and_serve(elsewhere, environment)
    elsewhere(environment / "bin/python", "-c", USE_FROM_PYTHON)


def test_cmake_installs_the_client(elsewhere, tmp_path):
    subprocess.run(
        ["cmake", "--install", ROOT / "build", "--prefix", tmp_path / "first"],
        check=True,
        stdout=subprocess.DEVNULL,
    )
    prefix = (tmp_path / "first").rename(tmp_path / "moved")
    measure_estimate_and_serve(elsewhere, prefix, build_the_manuals_example(elsewhere, prefix))
