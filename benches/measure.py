"""Runs a command with its output going to a file, and prints its seconds and peak MiB.

Linux counts a parent's memory towards its child's peak, so the parent has to be a process as small as this one.
"""

import resource
import subprocess
import sys
import time

with open(sys.argv[1], "wb") as output:
    started = time.perf_counter()
    done = subprocess.run(sys.argv[2:], stdout=output, stderr=subprocess.PIPE, text=True, check=False)
    seconds = time.perf_counter() - started
if done.returncode not in (0, 1):
    raise SystemExit(done.stderr or done.returncode)
print(seconds, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
