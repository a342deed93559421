"""Times sgd and its peers side by side, as whole processes, and prints Markdown tables."""

import argparse
import sys
import tempfile
from pathlib import Path

import report
from jobs import JOBS, Bench
from workloads import FOLDER

TOOLS = ["sgd", "snapml", "snapml-primal", "sklearn", "vw", "lightgbm", "glum", "limit"]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("workloads", nargs="*", help=f"any of {', '.join(JOBS)} (default: all)")
    add("--sgd", type=Path, default=Path(sys.executable).with_name("sgd"), help="default: beside this Python")
    add("--tools", type=lambda text: text.split(","), default=TOOLS, help=f"some of {','.join(TOOLS)}")
    add("--repeats", type=int, default=3, help="interleaved runs to take the median of (default: 3)")
    add("--scale", type=float, default=1.0, help="multiplies the row counts, such as 0.01 for a quick run")
    args = parser.parse_intermixed_args()
    if unknown := {*args.workloads} - {*JOBS} | {*args.tools} - {*TOOLS}:
        parser.error(f"unknown: {', '.join(sorted(unknown))}; see --help")
    if args.repeats < 1 or args.scale <= 0:
        parser.error("--repeats and --scale must be positive")
    return args


def main() -> int:
    args = parse_arguments()
    FOLDER.mkdir(exist_ok=True)
    failed = False
    for name in args.workloads or JOBS:
        with tempfile.TemporaryDirectory(dir=FOLDER) as scratch:
            bench = Bench(args.sgd, args.tools, args.repeats, args.scale, Path(scratch))
            for title, entries in JOBS[name](bench):
                if entries:
                    print(report.table(f"{name}: {title}", entries), flush=True)
                failed |= any(entry.failed for entry in entries)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
