"""Times training on one core and on two, and measures the share of its CPU time that cannot be shared out.

That share is of a run that is told it has 16 cores. It adds up the main thread, the thread that stores the rows in
order, the interpreter's time in the epochs, and one lane's part of the updates. These overlap, so Amdahl's law errs on
the low side.
"""

import os
import subprocess
import sys
import threading
import time
from collections import Counter
from pathlib import Path

CASES = {
    "dense.parquet": ["--epochs", "30", "--alpha", "1e-4"],
    "clicks.parquet": ["--epochs", "15", "--alpha", "1e-4"],
    "wide.parquet": ["--epochs", "30", "--alpha", "1e-4"],
    "dense.csv": [],
    "clicks.csv": [],
}


def serial_shares(arguments: list[str]) -> None:
    """Runs in a process of its own, and prints the shares in the order of the table."""
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # as the command sets it
    from sgdcli.cli.main import sgd
    from sgdcli.fit.load.rows import Rows
    from sgdcli.fit.loop import epochs
    from sgdcli.kernels.compiler import native
    from sgdcli.read.process import take_over

    spent, in_kernels, entry, relay = [], Counter(), native.ENTRY, epochs.relay

    def timed_entry(address):
        def call(fields, kernel=entry(address)):  # noqa: B008
            started = time.thread_time()
            result = kernel(fields)
            in_kernels[threading.get_ident()] += time.thread_time() - started
            return result

        return call

    def timed(function, part, kernels_share):
        """What it spends outside the kernels is the interpreter's, unless it is all of one part."""

        def call(*arguments):
            started, before = time.thread_time(), in_kernels[threading.get_ident()]
            result = function(*arguments)
            kernels = in_kernels[threading.get_ident()] - before
            if threading.current_thread() is not threading.main_thread():
                outside = "storing" if part == "storing" else "interpreter"
                spent.append({outside: time.thread_time() - started - kernels})
                spent.append({part: kernels * kernels_share})
            return result

        return call

    def timed_relay(make, lanes, items, threads):
        lanes = [[timed(stage, "update", 1 / len(lanes)) for stage in stages] for stages in lanes]
        relay(timed(make, "update", 0), lanes, items, threads)

    native.ENTRY, Rows.add, epochs.relay = timed_entry, timed(Rows.add, "storing", 1), timed_relay
    take_over()
    sgd([*arguments, "--threads", "16"], standalone_mode=False)
    main, total = time.thread_time(), time.process_time()
    parts = [sum(each.get(part, 0) for each in spent) for part in ("storing", "interpreter", "update")]
    print(*(seconds / total for seconds in (main, *parts)))


def main() -> None:
    import tools
    from measure import Entry, race
    from workloads import FOLDER, TABLES

    program, cores = Path(sys.executable).with_name("sgd"), list(map(str, sorted(os.sched_getaffinity(0))))
    print("| Job | 1 core | 2 cores | Speed-up | Main thread | Storing | Interpreter | Update | 16 cores | 64 cores |")
    print("|---|" + "---:|" * 9)
    for name, flags in CASES.items():
        words = ["train", str(TABLES[name].train_file()), "-q", "-o", str(FOLDER / "cores.sgd"), *flags]
        # Even --threads 1 has a thread that clears fresh memory, so the process is held to its cores.
        pinned = [["/usr/bin/env", "taskset", "-c", ",".join(cores[:count]), program, *words] for count in (1, 2)]
        one, two = race([Entry(tools.sgd(program), command) for command in pinned], 3)
        shares = list(map(float, subprocess.check_output([sys.executable, __file__, *words]).split()))
        estimates = [f"{1 / (sum(shares) + (1 - sum(shares)) / count):.1f}x" for count in (16, 64)]
        times = f"{one.seconds:.2f} s", f"{two.seconds:.2f} s", f"{one.seconds / two.seconds:.2f}x"
        row = [" ".join([name, *flags[:2]]), *times, *(f"{share:.0%}" for share in shares), *estimates]
        print("|", " | ".join(row), "|", flush=True)


if __name__ == "__main__":
    serial_shares(sys.argv[1:]) if sys.argv[1:] else main()
