"""Each module measures one topic: `python -m benchmarks.kernels`. `make bench` runs them all."""

import os

from edgeid.imaging import claim_process

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
claim_process()  # the figures are those of one thread
