"""Runs 64 clients against the server for a minute, while a column and a view refresh.

Fails if an acknowledged write is missing after the server is killed, or if its memory in the last
quarter of the run is over a quarter more than in the second.

    .venv/bin/python bench/load.py [SECONDS]
"""

import statistics
import sys
import tempfile
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "tests" / "python"))
from server_load import run_load

ALLOWED_GROWTH = 1.25


def main(seconds: float = 60) -> int:
    with tempfile.TemporaryDirectory() as folder:
        ledgers, memory, jobs = run_load(Path(folder, "db"), seconds)
    operations = [ledger.operations for ledger in ledgers]
    step = len(memory) // 4
    quarters = [statistics.median(memory[n * step : (n + 1) * step]) / 2**20 for n in range(4)]
    print(f"Operations: {sum(operations)}, from {min(operations)} to {max(operations)} a client")
    print(f"Rows written, all present: {sum(len(own.amounts) + own.counter for own in ledgers)}")
    print(f"Conflicts: {sum(ledger.conflicts for ledger in ledgers)}")
    print(f"Automatic jobs: {jobs}")
    print(f"Median MiB in each quarter: {[round(quarter) for quarter in quarters]}")
    return int(quarters[3] > quarters[1] * ALLOWED_GROWTH)


if __name__ == "__main__":
    sys.exit(main(*map(float, sys.argv[1:2])))
