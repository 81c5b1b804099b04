"""costctl bisect, on benchmarks that print their times. benchmarks/nightly.py has real ones."""

import json

import pytest

from planted_repository import SCRIPT, git, plant


@pytest.fixture
def bisect(costctl, tmp_path):
    def run(hashes, *flags, command="sh built", status=1):
        words = ["bisect", f"{hashes[0]}..{hashes[-1]}", "--repo", tmp_path / "a repo", "--json"]
        words += ["--cache", tmp_path / "builds", "--build", "sh -n bench && cp bench built"]
        done = costctl(*words, "--run", command, *flags, status=status)
        return json.loads(done.stdout) if status < 2 else done.stderr

    return run


def culprits(reply):
    return [each["subject"] for each in reply["culprits"]]


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_it_skips_broken_commits_and_touches_nothing(bisect, tmp_path):
    repository = tmp_path / "a repo"
    hashes = plant(repository, SCRIPT, 1000, 24, slow_from=17, broken={11, 18})
    (repository / "bench").write_text("work in progress")
    before = files_in(repository)
    reply = bisect(hashes)
    assert (culprits(reply), reply["last_good"]["hash"]) == (["Change 17"], hashes[16])
    assert reply["ratio"] == pytest.approx(1.1, 0.01)
    assert "Change 11" in [each["subject"] for each in reply["skipped"]]
    assert files_in(repository) == before
    again = bisect(hashes)
    assert again["builds"] == len(again["skipped"]) < reply["builds"]
    assert git(repository, "worktree", "list").count("\n") == 1


def test_ranges_with_no_single_culprit(bisect, tmp_path):
    hashes = plant(tmp_path / "a repo", SCRIPT, 1000, 8, slow_from=4, broken={3})
    assert culprits(bisect(hashes)) == ["Change 3", "Change 4"]
    assert culprits(bisect(hashes[4:], status=0)) == []
    assert culprits(bisect(hashes, "--threshold", "20%", status=0)) == []
    assert "cannot end the range" in bisect(hashes[3:], status=2)
    assert "write the older one first" in bisect(hashes[::-1], status=2)
    assert "git log failed" in bisect(["nowhere", "HEAD"], status=2)


def test_it_follows_the_benchmark_that_slowed(bisect, tmp_path):
    hashes = plant(tmp_path / "a repo", SCRIPT, 1000, 8, slow_from=2, broken=())
    rows = '{"name": "steady", "real_time": 5}, {"name": "slowed", "real_time": %s}'
    command = f"""printf 'hello\\n{{"benchmarks": [{rows}]}}' $(sh built)"""
    reply = bisect(hashes, command=command)
    assert (culprits(reply), reply["case_name"]) == (["Change 2"], "slowed")
    assert culprits(bisect(hashes, "--case", "steady", command=command, status=0)) == []
    assert "no benchmark 'other'" in bisect(hashes, "--case", "other", command=command, status=2)
