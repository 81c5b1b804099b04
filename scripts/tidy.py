"""Runs clang-tidy on every source file that it has not passed in the same state before.

Usage: tidy.py BUILD_FOLDER CACHE_FOLDER, from the root of a built checkout.
"""

import hashlib
import json
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path.cwd()
# Even a query may rewrite the log of dependencies, and two at once can lose it.
NINJA_LOCK = threading.Lock()


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def fingerprint(build: Path, entry: dict[str, str]) -> str:
    """Of the command, which names the toolchain, and of all project files that bear on it."""
    target = os.path.relpath(build / entry["output"], build)
    with NINJA_LOCK:
        listed = output_of("ninja", "-C", build, "-t", "deps", target).splitlines()
    read = {(build / line.strip()).resolve() for line in listed if line.startswith(" ")}
    if not read:
        sys.exit(f"{target} has not been built")
    digest = hashlib.sha256(entry["command"].replace(str(ROOT), "").encode())
    for path in [Path(__file__), ROOT / ".clang-tidy", *sorted(read)]:
        if path.is_relative_to(ROOT):
            digest.update(path.read_bytes())
    return digest.hexdigest()


def passes(build: Path, cache: Path, entry: dict[str, str]) -> bool:
    stamp = cache / fingerprint(build, entry)
    if stamp.exists():
        return True
    # Clang must read GCC's command line, and use its C library and its OpenMP header.
    compiler = os.environ["CXX"]
    extra = [
        "-Wno-unknown-warning-option",
        f"--sysroot={output_of(compiler, '-print-sysroot').strip()}",
        f"-idirafter{output_of(compiler, '-print-file-name=include').strip()}",
        "-D__malloc__(...)=",
    ]
    command = ["clang-tidy", "--quiet", f"-p={build}", *(f"--extra-arg={flag}" for flag in extra)]
    result = subprocess.run([*command, entry["file"]], capture_output=True, text=True)
    if result.returncode != 0:
        print(result.stdout or result.stderr, flush=True)
        return False
    stamp.touch()
    return True


def main(build: Path, cache: Path) -> int:
    cache.mkdir(parents=True, exist_ok=True)
    entries = json.loads((build / "compile_commands.json").read_text())
    # Clang cannot read nvcc's command line. The kernels are linted where the simulator has them.
    ours = [
        entry
        for entry in entries
        if not Path(entry["file"]).is_relative_to(build / "generated")
        and not entry["file"].endswith(".cu")
    ]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(lambda entry: passes(build, cache, entry), ours))
    print(f"clang-tidy: {sum(results)} of {len(results)} files and batches are clean")
    return 0 if results and all(results) else 1


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]).resolve(), Path(sys.argv[2])))
