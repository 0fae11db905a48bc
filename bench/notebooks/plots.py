"""Counts both kinds of error of the plot comparison, on matplotlib's own examples under three of its versions.

Usage: python3 bench/notebooks/plots.py [tuning|held-out] [--list]

The limits in the runner were chosen on the tuning half. It needs Python 3.11 and the font Liberation Sans.
"""

import base64
import os
import subprocess
import sys
import tarfile
import time
import zlib
from pathlib import Path

HERE = Path(__file__).resolve().parent
CACHE = HERE.parents[1] / ".cache/plot-bench"
# Version 3.11 draws all text anew.
OLD, MIDDLE, NEW = "3.6.3", "3.10.7", "3.11.2"
GALLERIES = [
    "plot_types/*",
    "examples/images_contours_and_fields",
    "examples/lines_bars_and_markers",
    "examples/pie_and_polar_charts",
    "examples/scales",
    "examples/statistics",
    "examples/subplots_axes_and_figures",
]
CHANGES = ["reversed", "nudged", "scaled"]
#: The golden picture, the new one, and whether they show the same data.
TRIALS = [
    ("old", "middle", True),
    ("middle", "new", True),
    ("old", "new", True),
    ("new", "font", True),
    *((golden, change, False) for golden in ("new", "old", "font") for change in CHANGES),
]


def python_with(version, *others):
    python = CACHE / version / "bin/python"
    if not python.exists():
        subprocess.run([sys.executable, "-m", "venv", CACHE / version], check=True)
        subprocess.run([python, "-m", "pip", "install", "-q", f"matplotlib=={version}", *others], check=True)
    return python


def draw_all(folder):
    old, new = python_with(OLD, "numpy<2"), python_with(NEW)
    source = ["--no-deps", "--no-binary=matplotlib", f"matplotlib=={OLD}"]
    subprocess.run([old, "-m", "pip", "download", "-q", "--dest", CACHE, *source], check=True)
    with tarfile.open(CACHE / f"matplotlib-{OLD}.tar.gz") as archive:
        archive.extractall(CACHE, filter="data")
    examples = [each for name in GALLERIES for each in CACHE.glob(f"matplotlib-{OLD}/{name}/*.py")]
    folder.mkdir(exist_ok=True)
    # Without the user's settings, and their list of fonts, which may be out of date.
    os.environ["MPLCONFIGDIR"] = str(CACHE / "settings")
    runs = [(old, ["old"]), (python_with(MIDDLE), ["middle"]), (new, ["font"]), (new, ["new", *CHANGES])]
    for python, variants in runs:
        subprocess.run([python, HERE / "draw_plots.py", folder, ",".join(variants), *examples], check=True)
    (folder / "ready").touch()


def measure(folder, half):
    sys.path.insert(0, str(HERE.parents[1] / "src/notebooks/assets/runner"))
    from pictures import difference_of

    names = sorted(file.name.split(".")[0] for file in folder.glob("*.new.png"))
    names = [name for name in names if zlib.crc32(name.encode()) % 2 == (half == "held-out")]
    for golden, actual, is_same in TRIALS:
        wrong, count, started = [], 0, time.process_time()
        for name in names:
            files = [folder / f"{name}.{variant}.png" for variant in (golden, actual, "new")]
            if not all(file.exists() for file in files):
                continue
            before, after, unchanged = (base64.b64encode(file.read_bytes()).decode() for file in files)
            # A change that cannot be seen, as when a symmetric curve is reversed, is no trial.
            if is_same or after != unchanged:
                count += 1
                if bool(difference_of(before, after)) == is_same:
                    wrong.append(name)
        each = (time.process_time() - started) / count * 1000
        error = "false failures" if is_same else "false passes"
        print(f"{golden:>6} to {actual:<8} {len(wrong):3} {error} of {count}, {each:.0f} ms each", flush=True)
        if "--list" in sys.argv:
            print("    ", *wrong)


if not (CACHE / "pictures/ready").exists():
    draw_all(CACHE / "pictures")
if Path(sys.prefix).resolve() != (CACHE / NEW).resolve():
    # That environment has Pillow.
    os.execv(python_with(NEW), [python_with(NEW), "-B", *sys.argv])
measure(CACHE / "pictures", "tuning" if "tuning" in sys.argv else "held-out")
