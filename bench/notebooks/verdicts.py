"""Counts the wrong verdicts of Evenkeel and of nbval on a folder of real notebooks, and times both.

Usage: npm run build && python3 bench/notebooks/verdicts.py FOLDER [ROUNDS]

FOLDER/changes.json gives each notebook's name a pair: a piece of its code, and a replacement that changes
a result. This Python needs nbval, pytest-xdist, nbclient, Pillow and whatever the notebooks import. Both
tools' reports stay in FOLDER. Remove `*.saved.ipynb` there to save the outputs anew.
"""

import json
import os
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import nbformat
from nbclient import NotebookClient

CLI = Path(__file__).resolve().parents[2] / "dist/cli/main.js"
#: Both take a notebook for each CPU at once. The name of a JUnit file follows.
TOOLS = {
    "evenkeel": ["node", CLI, "notebook", "validate", "--saved-outputs", "--junit"],
    "nbval": ["pytest", "--nbval", f"--numprocesses={os.cpu_count()}", "--dist=loadscope", "--junitxml"],
}


class Author(NotebookClient):
    """Tags each cell that raises, also inside a widget, as the notebook's author would."""

    def output(self, outs, msg, display_id, cell_index):
        if msg["msg_type"] == "error":
            metadata = self.nb.cells[cell_index].metadata
            metadata.tags = sorted({*metadata.get("tags", []), "raises-exception"})
        return super().output(outs, msg, display_id, cell_index)


def save_outputs(original, saved):
    """Neither of the two tools writes the golden copy."""
    notebook = nbformat.read(original, 4)
    Author(notebook, allow_errors=True, timeout=60).execute(cwd=original.parent)
    nbformat.write(notebook, saved)


def change_code(saved, changed, old, new):
    notebook = nbformat.read(saved, 4)
    cells = [cell for cell in notebook.cells if cell.cell_type == "code" and old in cell.source]
    if not cells:
        sys.exit(f"No code in {saved} has {old!r}.")
    cells[0].source = cells[0].source.replace(old, new, 1)
    nbformat.write(notebook, changed)


def run(tool, form):
    """The notebooks that fail, and the time that all of them took."""
    files = [f"{name}.{form}.ipynb" for name in changes]
    report = folder / f"{tool}.{form}.xml"
    report.unlink(missing_ok=True)
    before = os.times()
    done = subprocess.run([*TOOLS[tool], report, *files], cwd=folder, capture_output=True, text=True)
    _, _, user, system, elapsed = (now - then for now, then in zip(os.times(), before))
    seconds = f"{elapsed:.1f} s ({user + system:.1f} s of CPU)"
    if done.returncode not in (0, 1):
        sys.exit(f"{tool} gave no verdict.\n{done.stdout}{done.stderr}")
    cases = ElementTree.parse(report).iterfind(".//testcase[failure]")
    failed = {case.get(key) for case in cases for key in ("classname", "name")}
    return {name for name, file in zip(changes, files) if file in failed}, seconds


folder = Path(sys.argv[1]).resolve()
rounds = int(sys.argv[2]) if len(sys.argv) > 2 else 3
os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
# pytest is slower if it cannot keep its plug-ins' bytecode.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
changes = json.loads((folder / "changes.json").read_text())
for name, (old, new) in changes.items():
    saved = folder / f"{name}.saved.ipynb"
    if not saved.exists():
        save_outputs(folder / f"{name}.ipynb", saved)
    change_code(saved, folder / f"{name}.changed.ipynb", old, new)

# In turn, so that a change in the machine's speed meets both.
samples = [{tool: run(tool, "saved") for tool in TOOLS} for _ in range(rounds)]
for tool in TOOLS:
    false_failures = {name for sample in samples for name in sample[tool][0]}
    # A failure says nothing of the change if the notebook also fails without it.
    missed = changes.keys() - false_failures - run(tool, "changed")[0]
    print(f"{tool}:", ", ".join(sample[tool][1] for sample in samples))
    print(f"  {len(false_failures)} of {len(changes)} fail unchanged:", *sorted(false_failures))
    print(f"  {len(missed)} others pass with their change:", *sorted(missed))
