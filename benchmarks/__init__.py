"""Each module measures one topic: `python -m benchmarks.kernels`. `make bench` runs them all."""

import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
