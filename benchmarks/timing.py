"""Time every feature, and the side-by-side targets: `python -m benchmarks.timing [PART ...]`.

It prints the tables of docs/figures/timing.md. Times are CPU seconds, on one thread.
"""

import argparse
import os

os.environ |= {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}  # before NumPy loads

from benchmarks import timing_features
from benchmarks.timing_clock import heading

TABLES = "python", "commands"
SIDE_BY_SIDE = "vectorised", "scalar", "start_up", "first_estimate", "demo"

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", choices=TABLES + SIDE_BY_SIDE)
    parser.add_argument("--only", default="", help="time only the features whose name holds this")
    arguments = parser.parse_args()
    asked = arguments.parts or TABLES + SIDE_BY_SIDE
    for part in filter(asked.__contains__, TABLES):
        getattr(timing_features, part)(arguments.only)
    if comparisons := [part for part in SIDE_BY_SIDE if part in asked]:
        from benchmarks import timing_peers  # only these need OpenTURNS

        heading("What", "Measured", "Target")
        for part in comparisons:
            getattr(timing_peers, part)()
