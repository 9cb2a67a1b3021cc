"""`python -m flowrun`: the command, with Python in it."""

import ctypes
import io
import os
import sys
import traceback

from flowrun._functions import OP, Functions
from flowrun._native import library


def main() -> int:
    errors: list[BaseException] = []
    words = [b"flowrun", *map(os.fsencode, sys.argv[1:])]
    argv = (ctypes.c_char_p * (len(words) + 1))(*words, None)
    functions = Functions(errors)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(line_buffering=True)  # a signal may end the process without Python
    status: int = library.flowrun_main(len(words), argv, OP, functions.interpreter)
    if errors:
        traceback.print_exception(errors[0])
    return status


if __name__ == "__main__":
    sys.exit(main())
