"""Writes JSON values as assignments in a kernel's language. No value can run code, whatever it holds."""

from __future__ import annotations

import keyword
import math
import re
from typing import Callable, NamedTuple

from documents import Json

#: R reads at most 10,000 characters of a string that has a Unicode escape.
LONGEST_R_STRING = 5000


class NoLiteral(Exception):
    """The language cannot hold a name or a value. The message names the cause and the fix."""


def python_literal(value: object) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(python_literal, value))}]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key!r}: {python_literal(item)}" for key, item in value.items()) + "}"
    if isinstance(value, float) and not math.isfinite(value):
        return f"float('{value}')"
    return repr(value)


def r_literal(value: object) -> str:
    if isinstance(value, list):
        return f"list({', '.join(map(r_literal, value))})"
    if isinstance(value, dict):
        # Not list(a = 1), where a name cannot be empty and depends on the locale.
        names = f"c({', '.join(map(r_literal, value))})" if value else "character()"
        return f"structure({r_literal(list(value.values()))}, names = {names})"
    if isinstance(value, str):
        refuse_nul(value)
        if len(value) > LONGEST_R_STRING:
            pieces = (value[at : at + LONGEST_R_STRING] for at in range(0, len(value), LONGEST_R_STRING))
            return f"paste0({', '.join(map(r_literal, pieces))})"
        return f'"{escaped(value, code_point)}"'
    if isinstance(value, bool) or value is None:
        return {True: "TRUE", False: "FALSE", None: "NULL"}[value]
    if isinstance(value, int) and abs(value) > 2**53:
        raise NoLiteral(f"R would round {value}. Quote it, to pass it as text.")
    return number(value)


def julia_literal(value: object) -> str:
    if isinstance(value, list):
        # Julia would turn the 1 of [1, 2.5] into 1.0.
        is_uniform = {type(item) for item in value} in ({bool}, {int}, {float}, {str})
        return f"{'' if is_uniform else 'Any'}[{', '.join(map(julia_literal, value))}]"
    if isinstance(value, dict):
        return f"Dict({', '.join(f'{julia_literal(key)} => {julia_literal(item)}' for key, item in value.items())})"
    if isinstance(value, str):
        return '"' + escaped(value, code_point).replace("$", "\\$") + '"'
    if isinstance(value, bool) or value is None:
        return {True: "true", False: "false", None: "nothing"}[value]
    return number(value)


def bash_word(value: object) -> str:
    if isinstance(value, (list, dict)):
        raise NoLiteral("Bash has no list or mapping inside another. Pass it as JSON text.")
    if isinstance(value, bool) or value is None:
        return {True: "true", False: "false", None: "''"}[value]
    text = str(value)
    refuse_nul(text)
    # The kernel types the code into a terminal, where a tab completes and "!" recalls history.
    text = escaped(text, lambda character: "".join(f"\\x{byte:02x}" for byte in character.encode()))
    return "$'" + text.replace("'", "\\x27").replace("!", "\\x21") + "'"


def bash_assignment(name: str, value: object) -> str:
    if isinstance(value, list):
        return f"unset -v {name} && {name}=({' '.join(map(bash_word, value))})"
    if isinstance(value, dict):
        items = " ".join(f"[{bash_word(key)}]={bash_word(item)}" for key, item in value.items())
        return f"unset -v {name} && declare -A {name} && {name}=({items})"
    # A variable that was declared an integer would evaluate its value. `unset` would undo an `export`.
    return f"declare +i {name} && {name}={bash_word(value)}"


def number(value: object) -> str:
    """As R and Julia write it."""
    return repr(value).replace("inf", "Inf").replace("nan", "NaN")


def escaped(text: str, escape: Callable[[str], str]) -> str:
    """As printable ASCII, so that the kernel's locale does not matter."""
    if re.search("[\ud800-\udfff]", text):
        raise NoLiteral("a text holds half of a surrogate pair, which is not Unicode. Remove it.")
    usual = {"\\": "\\\\", '"': '\\"', "\n": "\\n", "\t": "\\t"}
    return re.sub(r'[^ -~]|["\\]', lambda found: usual.get(found[0]) or escape(found[0]), text)


def code_point(character: str) -> str:
    return f"\\U{ord(character):08x}"


def refuse_nul(text: str) -> None:
    if "\0" in text:
        raise NoLiteral("a text in this language cannot hold a NUL character. Encode it, as with base64.")


R_KEYWORDS = "if else repeat while function for in next break TRUE FALSE NULL Inf NaN NA"
JULIA_KEYWORDS = """baremodule begin break catch const continue do else elseif end export false finally for function
global if import let local macro module quote return struct true try using while"""


class Language(NamedTuple):
    title: str
    is_name: Callable[[str], object]
    assignment: Callable[[str, object], str]
    separator: str = "\n"


LANGUAGES = {
    "python": Language(
        "Python",
        lambda name: name.isidentifier() and not keyword.iskeyword(name),
        lambda name, value: f"{name} = {python_literal(value)}",
    ),
    "r": Language(
        "R",
        lambda name: re.fullmatch(r"([^\W\d_]|\.(?!\d))[\w.]*", name) and name not in R_KEYWORDS.split(),
        lambda name, value: f"{name} <- {r_literal(value)}",
    ),
    "julia": Language(
        "Julia",
        lambda name: name.isidentifier() and name not in JULIA_KEYWORDS.split(),
        lambda name, value: f"{name} = {julia_literal(value)}",
    ),
    # Bash's kernel reports only the last command's failure.
    "bash": Language("Bash", lambda name: name.isidentifier() and name.isascii(), bash_assignment, " &&\n"),
}


def language_named(name: str) -> Language:
    if name not in LANGUAGES:
        known = ", ".join(language.title for language in LANGUAGES.values())
        raise NoLiteral(
            f"the kernel runs {name or 'an unnamed language'}. Choose a kernel for one of {known}."
        )
    return LANGUAGES[name]


def check_names(values: Json, language_name: str) -> None:
    language = language_named(language_name)
    for name in values:
        if not language.is_name(name):
            fix = "Start with a letter, use letters, digits and underscores, and no keyword."
            raise NoLiteral(f"{name!r} is not a name in {language.title}. {fix}")


def assignments(values: Json, language_name: str) -> str:
    language = language_named(language_name)
    lines = []
    for name, value in values.items():
        try:
            lines.append(language.assignment(name, value))
        except NoLiteral as error:
            raise NoLiteral(f"in {name}, {error}") from None
    return f"{language.separator.join(lines)}\n"
