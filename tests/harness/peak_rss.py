"""peak_rss.py FILE COMMAND...: runs the command and writes its peak resident bytes to the file.

Linux starts a child's peak at its parent's, so the large test process can't measure it directly.
"""

import os
import sys

if __name__ == "__main__":
    child = os.posix_spawnp(sys.argv[2], sys.argv[2:], os.environ)
    _, status, usage = os.wait4(child, 0)
    with open(sys.argv[1], "w") as file:
        file.write(str(usage.ru_maxrss * 1024))
    sys.exit(os.waitstatus_to_exitcode(status))
