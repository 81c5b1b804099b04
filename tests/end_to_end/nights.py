"""Made-up benchmark runs, in Google Benchmark's format."""

import json
import random

CONTEXT = {"executable": "./build/bench", "host_name": "lab", "num_cpus": 8, "mhz_per_cpu": 3000}
CONTEXT |= {"caches": [{"type": "Data", "level": 1, "size": 32768}]}
NAMES = [f"BM_Case/{number}" for number in range(20)]


def rows_of(name, times_ns):
    common = {"name": name, "run_name": name, "run_type": "iteration", "time_unit": "ns"}
    return [common | {"real_time": time, "cpu_time": 1} for time in times_ns]


class Nights:
    def __init__(self, costctl):
        self.costctl, self.rng, self.count = costctl, random.Random(3), 0

    def add_rows(self, rows, **context):
        """Gives the run's label."""
        label = f"n{self.count}"
        self.count += 1
        path = self.costctl.folder / "night.json"
        path.write_text(json.dumps({"context": CONTEXT | context, "benchmarks": rows}))
        self.costctl("import", path, "--label", label, "--commit", f"c{self.count - 1}")
        return label

    def add(self, factors=None, *, names=NAMES, machine=1, noise=0.002, repeats=8, **context):
        """Each case takes 1 us, times its factor."""
        rows = []
        for name in names:
            level = 1000 * machine * (factors or {}).get(name, 1) * self.rng.gauss(1, noise)
            rows += rows_of(name, [level * self.rng.gauss(1, 0.01) for _ in range(repeats)])
        return self.add_rows(rows, **context)

    def compare(self, *flags, status=0):
        words = ("compare", "previous", "latest", "--json", *flags)
        return json.loads(self.costctl(*words, status=status).stdout)


def verdicts(comparison, but="SAME"):
    """By case, those other than that one."""
    found = {
        each["name"]: each["verdict"].removeprefix("VERDICT_") for each in comparison["changes"]
    }
    return {name: verdict for name, verdict in found.items() if verdict != but}
