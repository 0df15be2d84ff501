"""`whyword` as a program, on Ray actors that the text "kill" kills as the system would for lack of memory."""

import os
import signal
import sys

from whyword.workflows.batches import cluster
from whyword_cli.main import main


class FragileModel:
    def __init__(self, model):
        self._model = model

    def explain_many(self, requests):
        if any(request.text == "kill" for request in requests):
            os.kill(os.getpid(), signal.SIGKILL)
        return self._model.explain_many(requests)


class FragileWorker(cluster._Worker):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        self._model = FragileModel(self._model)


if __name__ == "__main__":
    cluster._Worker = FragileWorker
    sys.exit(main())
