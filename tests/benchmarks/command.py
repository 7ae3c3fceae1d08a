"""Timing the ``woperator`` command as a whole process."""

import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil

from tests.benchmarks.timing import clock


def run_command(*arguments, **environment):
    """Return the seconds and the peak bytes of the command, start-up included."""
    command = [Path(sys.executable).with_name("woperator"), *arguments]
    environment["PYTHONDONTWRITEBYTECODE"] = ""  # an installed package has its bytecode
    start, busy, peak = clock(), 0, 0
    process = psutil.Popen(command, stdout=subprocess.DEVNULL, env=os.environ | environment)
    while process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            busy, peak = sum(process.cpu_times()[:2]), max(peak, process.memory_info().rss)
        time.sleep(0.01)
    assert process.returncode == 0, command
    return (busy if clock is time.process_time else clock() - start), peak
