"""Makes an arbitrary image fit to start a kernel."""

from __future__ import annotations

import importlib
import importlib.util
import os
import site
import subprocess
import sys
import tempfile

from errors import CannotRun


def ensure_home() -> None:
    """Jupyter and many libraries write to the home folder, which a pod's user may not have."""
    if not os.access(os.path.expanduser("~"), os.W_OK):
        os.environ.setdefault("PYTHONUSERBASE", site.getuserbase())
        os.environ["HOME"] = tempfile.mkdtemp(prefix="home-")


def ensure_libraries(may_install: bool) -> None:
    if importlib.util.find_spec("nbclient"):
        return
    missing = f"{sys.executable} has no nbclient"
    if not may_install:
        raise CannotRun("RunnerMissing", f"{missing}. Run `pip install nbclient ipykernel`.")
    print(f"{missing}, so it is installed for this run.", flush=True)
    folder = tempfile.mkdtemp(prefix="libraries-")
    options = ["--quiet", "--no-cache-dir", "--no-compile", "--retries=2", "--target", folder]
    command = [sys.executable, "-m", "pip", "install", *options, "nbclient", "ipykernel"]
    pip = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    if pip.returncode != 0:
        said = pip.stderr.strip().rpartition("\n")[2]
        fix = "Add nbclient and ipykernel to the image, or enable buildConfig."
        raise CannotRun("RunnerMissing", f"{missing}, and pip could not install it ({said}). {fix}")
    sys.path.insert(1, folder)
    importlib.invalidate_caches()
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [folder, os.environ.get("PYTHONPATH")]))
