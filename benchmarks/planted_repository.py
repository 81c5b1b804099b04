"""A git repository whose benchmark gets slower at one commit."""

import subprocess
from collections.abc import Collection
from pathlib import Path

SOURCE = """
#include <cstdio>
int main() {
  volatile unsigned long state = 1;
  for (long i = 0; i < STEPS; ++i) state = state * 6364136223846793005UL + 1;
  std::printf("done\\n");
}
"""
# Prints a time, so that no test rests on a real one.
SCRIPT = "echo $((STEPS + $$ % 7))"


def git(folder: Path, *words: str) -> str:
    command = ["git", "-C", str(folder), "-c", "user.name=Test", "-c", "user.email=a@example.com"]
    return subprocess.run([*command, *words], check=True, capture_output=True, text=True).stdout


def plant(
    folder: Path, text: str, steps: int, commits: int, slow_from: int, broken: Collection[int]
) -> list[str]:
    """`text` is the file `bench`, with a tenth more steps from `slow_from` on. Gives the hashes."""
    folder.mkdir(parents=True)
    git(folder, "init", "--quiet")
    for number in range(commits):
        work = steps * 11 // 10 if number >= slow_from else steps
        flaw = ")(\n" if number in broken else ""
        (folder / "bench").write_text(flaw + text.replace("STEPS", str(work)))
        (folder / "notes").write_text(f"{number}\n")
        git(folder, "add", ".")
        git(folder, "commit", "--quiet", "--no-gpg-sign", "--message", f"Change {number}")
    return git(folder, "log", "--reverse", "--format=%H").split()
