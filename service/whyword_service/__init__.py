"""The service: one core and one scheduler behind BentoML's HTTP routes and a gRPC server."""

import os

os.environ["BENTOML_DO_NOT_TRACK"] = "true"  # No other spelling works.
