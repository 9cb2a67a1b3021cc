"""A process that times a peer's loop: `python -m suite.peer numpy|cupy`.

Each line of input is a JSON request and gets one line in reply. The clock leaves out Python's
start and its imports; the first request's time includes creating the CUDA context.
"""

import json
import sys
import time

import numpy as np

from suite.loops import CupyLoop, NumpyLoop


def serve(library: str) -> None:
    loop = CupyLoop() if library == "cupy" else NumpyLoop()
    for line in sys.stdin:
        request = json.loads(line)
        call = getattr(loop, request.pop("method"))
        output = request.pop("output", None)
        start = time.perf_counter()
        result = call(**request)
        reply = {"seconds": time.perf_counter() - start}
        if isinstance(result, float):
            reply["rate"] = result
        if output:
            np.save(output, result)
        print(json.dumps(reply), flush=True)


if __name__ == "__main__":
    serve(sys.argv[1])
