"""A stand-in for a model's worker that stays in the test's process, and so starts at once.

Requests and replies are encoded as they are for a real worker, so the findings are the same.
"""

import pickle
from pathlib import Path

from certify.models.worker import protocol
from certify.models.worker.client import Worker

CODE_SUFFIXES = (".py", ".pkl", ".pickle", ".joblib")


class LocalWorker:
    lost, share_of_memory = None, 0.0

    def __init__(self):
        self._objects = [None]

    def call(self, activity, request):
        assert self._objects, f"the model was used for {activity} after it was closed"
        number, function, arguments, keep = pickle.loads(pickle.dumps(request))
        try:
            result = function(self._objects[number], *arguments)
            if keep and result is not None:
                self._objects.append(result)
                result = len(self._objects) - 1
            return protocol.decode(protocol.encode(result))
        except Exception as error:
            described = protocol.decode(protocol.encode(protocol.describe(error)))
        raise protocol.rebuild(*described)

    def close(self):
        self._objects.clear()


def start_worker(name, limits):
    """Give Python code a real worker, since it could change the test's modules and clock."""
    paths = [Path(name), *Path(name).rglob("*")]
    is_code = any(path.suffix in CODE_SUFFIXES for path in paths)
    return Worker(name, limits) if is_code else LocalWorker()
