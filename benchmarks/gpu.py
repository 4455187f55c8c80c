"""Checks CUDA's results against the CPU's, and times both. It needs only numpy, scipy and torch.

python -m benchmarks.gpu [--small] [--dry-run]

Exit codes: 0 if all results agree, 1 if some do not, and 2 if there is no CUDA device.
"""

import sys

from tests.simulations.gpu import main

if __name__ == "__main__":
    sys.exit(main())
