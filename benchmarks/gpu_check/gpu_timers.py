"""Times PyTorch's calls on a GPU. Every time is in microseconds."""

import itertools
import statistics
import time
from collections.abc import Callable, Sequence

import torch

Call = Callable[[], object]

# It is named at each use: a default device would slow every call from the host.
DEVICE = "cuda"
# A kernel's samples take about this long, and so many calls fit the launch queue.
SAMPLE_US = 2500
MOST_CALLS = 32
# The device spins while the host queues, for this many cycles a call.
HEAD_START_CYCLES = 150_000


def queued_us(calls: Sequence[Call], count: int) -> float:
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    torch.cuda._sleep(HEAD_START_CYCLES * (count + 2))
    start.record()
    for call in itertools.islice(itertools.cycle(calls), count):
        call()
    end.record()
    end.synchronize()
    return float(1000 * start.elapsed_time(end) / count)


def kernel_us(calls: Sequence[Call]) -> float:
    """The device's time for one of these alike calls, when it never waits for the host."""
    calls[0]()
    count = int(min(max(SAMPLE_US / queued_us(calls, 1), 1), MOST_CALLS))
    return statistics.median(queued_us(calls, count) for _ in range(3))


def time_step(step: Call, seconds: float) -> dict[str, float]:
    """The wall time of a step that is waited for, the host's part of it, and its memory."""
    step()
    step()
    torch.cuda.synchronize()
    torch.cuda.reset_peak_memory_stats()
    totals: list[float] = []
    hosts: list[float] = []
    while len(totals) < 2 or sum(totals) < seconds:
        start = time.perf_counter()
        step()
        hosts.append(time.perf_counter() - start)
        torch.cuda.synchronize()
        totals.append(time.perf_counter() - start)
    return {
        "time_us": round(1e6 * statistics.median(totals)),
        "host_us": round(1e6 * statistics.median(hosts)),
        "allocated_bytes": torch.cuda.max_memory_allocated(),
        "reserved_bytes": torch.cuda.max_memory_reserved(),
    }
