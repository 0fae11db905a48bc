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
from concurrent.futures import ThreadPoolExecutor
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


def examples_of(half, python):
    if not (CACHE / f"matplotlib-{OLD}").exists():
        source = ["--no-deps", "--no-binary=matplotlib", f"matplotlib=={OLD}"]
        subprocess.run([python, "-m", "pip", "download", "-q", "--dest", CACHE, *source], check=True)
        with tarfile.open(CACHE / f"matplotlib-{OLD}.tar.gz") as archive:
            archive.extractall(CACHE, filter="data")
    return [
        each
        for name in GALLERIES
        for each in sorted(CACHE.glob(f"matplotlib-{OLD}/{name}/*.py"))
        if zlib.crc32(f"{each.parent.name}-{each.stem}".encode()) % 2 == (half == "held-out")
    ]


def draw_all(folder, half):
    old, new = python_with(OLD, "numpy<2"), python_with(NEW)
    examples = examples_of(half, old)
    folder.mkdir(exist_ok=True)
    # Without the user's settings, and their list of fonts, which may be out of date.
    os.environ["MPLCONFIGDIR"] = str(CACHE / "settings")
    runs = [(old, ["old"]), (python_with(MIDDLE), ["middle"]), (new, ["font"]), (new, ["new", *CHANGES])]
    commands = [
        [python, HERE / "draw_plots.py", folder, ",".join(names), *examples] for python, names in runs
    ]
    with ThreadPoolExecutor() as pool:
        list(pool.map(subprocess.check_call, commands))
    (folder / "ready").touch()


def measure(folder):
    sys.path.insert(0, str(HERE.parents[1] / "src/notebooks/assets/runner"))
    from pictures import difference_of

    names = sorted(file.name.split(".")[0] for file in folder.glob("*.new.png"))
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


half = "tuning" if "tuning" in sys.argv else "held-out"
if not (CACHE / half / "ready").exists():
    draw_all(CACHE / half, half)
if Path(sys.prefix).resolve() != (CACHE / NEW).resolve():
    # That environment has Pillow.
    os.execv(python_with(NEW), [python_with(NEW), "-B", *sys.argv])
measure(CACHE / half)
