"""Runs notebooks and reports on them. It needs Python 3.8 or later.

The one argument is a request, as JSON. The last line of output is the report, as JSON.
The exit code is 0 for a pass, 1 for a failed notebook and 2 if it could not be run.

With no argument it takes a request from each line of its input, so that many notebooks share one start-up.
"""

from __future__ import annotations

import hashlib
import json
import os
import sys
from pathlib import Path

from validation import Request, validate


def serve(request: Request) -> int:
    verdict, report = validate(request)
    print(f"\n{report}", flush=True)
    if "receipt" in request:
        # The controller trusts only the line of the log that has this digest.
        Path(request["receipt"]).write_text(f"sha256:{hashlib.sha256(report.encode()).hexdigest()}")
    return {"passed": 0, "failed": 1, "error": 2}[verdict.outcome]


# With two streams, a warning could land in the middle of the report.
os.dup2(1, 2)
exit_code = 0
for line in sys.argv[1:] or sys.stdin.buffer:
    exit_code = serve(json.loads(line))
# The report must be the last word, and nbclient may complain at exit of a kernel that never started.
os._exit(exit_code)
