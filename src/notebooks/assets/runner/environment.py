"""Makes an arbitrary image fit to start a kernel."""

from __future__ import annotations

import contextlib
import importlib
import importlib.util
import os
import site
import subprocess
import sys
import tempfile
from importlib import metadata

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
    fix = "Add nbclient and ipykernel to the image, or enable buildConfig."
    folder = install(["nbclient", "ipykernel"], missing, fix)
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [folder, os.environ.get("PYTHONPATH")]))


def ensure_pillow(may_install: bool) -> None:
    """Only the runner gets it, so that the notebook runs with the libraries that it always has."""
    with contextlib.suppress(metadata.PackageNotFoundError):
        if tuple(map(int, metadata.version("pillow").split(".")[:2])) >= (9, 1):
            return
    missing = f"{sys.executable} has no Pillow 9.1 or later to compare the golden notebook's pictures"
    or_else = "or ignore the output types image/png and image/jpeg."
    if not may_install:
        raise CannotRun("RunnerMissing", f"{missing}. Run `pip install --upgrade pillow`, {or_else}")
    install(["pillow"], missing, f"Add pillow to the image, {or_else}")


def install(packages: list[str], missing: str, fix: str) -> str:
    """Returns the folder that they are in, from which the runner can now import them."""
    print(f"{missing}, so it is installed for this run.", flush=True)
    folder = tempfile.mkdtemp(prefix="libraries-")
    options = ["--quiet", "--no-cache-dir", "--no-compile", "--retries=2", "--target", folder]
    command = [sys.executable, "-m", "pip", "install", *options, *packages]
    pip = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    if pip.returncode != 0:
        said = pip.stderr.strip().rpartition("\n")[2]
        raise CannotRun("RunnerMissing", f"{missing}, and pip could not install it ({said}). {fix}")
    sys.path.insert(1, folder)
    importlib.invalidate_caches()
    return folder
