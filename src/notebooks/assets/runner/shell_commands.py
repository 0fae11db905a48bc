"""Runs inside a Python kernel, and makes a shell command that fails raise an exception.

That covers `!command`, `x = !command`, `%sx`, `%pip`, `%conda` and aliases such as `%ls`. `%%bash` raises by itself.
Only IPython 9 has a setting for this, and its message shows the command with the values of its variables.
"""

from __future__ import annotations

import builtins
import subprocess
from typing import Any


class ShellCommandError(subprocess.CalledProcessError):
    def __str__(self) -> str:
        # The traceback shows the cell's line. The command as it ran may hold a token.
        last_line = (self.output or "").strip().rpartition("\n")[2]
        # IPython takes each code above 128 for a signal's.
        code = 128 - self.returncode if self.returncode < 0 else self.returncode
        return f"The command ended with exit code {code}. {last_line}".strip()


def install(shell: Any) -> None:
    from IPython.utils import encoding, process  # type: ignore[import-not-found]

    def check(code: int, command: str, output: str | None = None) -> None:
        shell.user_ns["_exit_code"] = code
        if code:
            raise ShellCommandError(code, command, output)

    def system(command: str) -> int:
        check(process.system(command), command)
        return 0

    def getoutput(command: str) -> str:
        # It gives None after an interrupt.
        ended = process.process_handler(
            command, lambda it: (it.communicate()[0], it.wait()), subprocess.STDOUT
        )
        content, code = ended or (b"", 0)
        output = content.decode(encoding.DEFAULT_ENCODING, "replace")
        check(code, command, output)
        return output

    # The shell's methods find `{name}` by counting stack frames, so what they call is replaced, and they are not.
    shell.system_piped.__globals__["system"] = system
    shell.getoutput.__globals__["getoutput"] = getoutput


# A Python kernel without IPython has no shell commands.
if hasattr(builtins, "get_ipython"):
    install(builtins.get_ipython())
