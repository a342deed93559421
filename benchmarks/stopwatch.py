"""Runs a command, prints its wall seconds and peak resident bytes, and exits with its status.

A child's peak starts from that of the process that spawned it, so the runner spawns through this tiny one.
"""

import os
import sys
import time

start = time.perf_counter()
try:
    pid = os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ, file_actions=[(os.POSIX_SPAWN_DUP2, 2, 1)])
except OSError as error:
    sys.exit(str(error))
_, status, usage = os.wait4(pid, 0)
print(time.perf_counter() - start, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024))
sys.exit(os.waitstatus_to_exitcode(status))
