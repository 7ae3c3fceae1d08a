"""Timing and table printing for all benchmarks."""

import os
import sys
import tempfile
import time

# On a busy machine, BENCHMARK_CLOCK=cpu counts this process's own time over all its threads.
clock = time.process_time if os.environ.get("BENCHMARK_CLOCK") == "cpu" else time.perf_counter


def timed(function):
    """Return the seconds that one call takes, and its result."""
    start = clock()
    result = function()
    return clock() - start, result


def best_time(function, repeats=3):
    """Return the fewest seconds among several calls."""
    return min(timed(function)[0] for _ in range(repeats))


def with_display(main):
    """Run a benchmark that opens widgets, under Xvfb if Linux has no display, away from the user's work."""
    if sys.platform == "linux" and not (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
        screen = ["-a", "-s", "-screen 0 1600x1000x24"]
        os.execvp("xvfb-run", ["xvfb-run", *screen, sys.executable, *sys.orig_argv[1:]])
    with tempfile.TemporaryDirectory() as os.environ["WOPERATOR_RECOVERY"]:
        main()


def print_table(header, rows):
    """Print a Markdown table."""
    for row in [header, ["---"] * len(header), *rows]:
        print(
            "| " + " | ".join(f"{cell:.4g}" if isinstance(cell, float) else str(cell) for cell in row) + " |"
        )
    print(flush=True)
