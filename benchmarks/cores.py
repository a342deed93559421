"""Times training on one thread and on two, and measures the share of its CPU time that cannot be shared out.

That share is of a run that is told it has 16 cores. It adds up the main thread, the thread that stores the rows in
order, and the updates of the weights. Some of these overlap, so Amdahl's law errs on the low side.
"""

import os
import subprocess
import sys
import time
from pathlib import Path

CASES = {
    "dense.parquet": ["--epochs", "20", "--alpha", "1e-4"],
    "clicks.parquet": ["--epochs", "10", "--alpha", "1e-4"],
    "wide.parquet": ["--epochs", "15", "--alpha", "1e-4"],
    "dense.csv": [],
    "clicks.csv": [],
}


def serial_share(arguments: list[str]) -> None:
    """Runs in a process of its own, and prints the share."""
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # as the command sets it
    from sgdcli.cli.main import sgd
    from sgdcli.fit.load.rows import Rows
    from sgdcli.kernels import adaptive

    spent = []

    def timed(function):
        def call(*arguments):
            started = time.thread_time()
            result = function(*arguments)
            spent.append(time.thread_time() - started)
            return result

        return call

    Rows.add, adaptive.learn_adaptive = timed(Rows.add), timed(adaptive.learn_adaptive)
    sgd([*arguments, "--threads", "16"], standalone_mode=False)
    print((sum(spent) + time.thread_time()) / time.process_time())


def main() -> None:
    import tools
    from measure import Entry, race
    from workloads import FOLDER, TABLES

    program = Path(sys.executable).with_name("sgd")
    print("| Job | 1 thread | 2 threads | Speed-up | Serial share | 16 cores | 64 cores |\n|---|" + "---:|" * 6)
    for name, flags in CASES.items():
        words = ["train", str(TABLES[name].train_file()), "-q", "-o", str(FOLDER / "cores.sgd"), *flags]
        one, two = race([Entry(tools.sgd(program), [program, *words, "--threads", each]) for each in "12"], 3)
        share = float(subprocess.check_output([sys.executable, __file__, *words]))
        estimates = [f"{1 / (share + (1 - share) / cores):.1f}x" for cores in (16, 64)]
        times = f"{one.seconds:.2f} s", f"{two.seconds:.2f} s", f"{one.seconds / two.seconds:.2f}x"
        print("|", " | ".join([" ".join([name, *flags]), *times, f"{share:.0%}", *estimates]), "|", flush=True)


if __name__ == "__main__":
    serial_share(sys.argv[1:]) if sys.argv[1:] else main()
