"""The queue file: one simple shell command per line.

We read the words ourselves, because a queued `rls-prof` line becomes several jobs. `shlex` cannot: it does
not tell a quoted `$` or `|` from a bare one, and it starts a comment in the middle of a word. Shell syntax
beyond words is an error, never an argument.
"""

import fcntl
import os
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from rlscope.errors import RLScopeError

_NAME = r"[A-Za-z_][A-Za-z0-9_]*"
_ASSIGNMENT = re.compile(rf"({_NAME})=(.*)", re.DOTALL)
_VARIABLE = rf"\$(?:(?P<bare>{_NAME})|\{{(?P<braced>{_NAME})\}})"
_SUBSTITUTION = r"`|\$[({\d@*#?!$-]"
_GAP = re.compile(r"(?:[ \t]|\\\n)*(?:#.*)?")
_HOME = re.compile(r"~[\w.-]*(?=[/\s]|\Z)")
_PIECE = re.compile(
    rf"""'(?P<single>[^']*)' | "(?P<double>(?:\\.|[^"\\])*)" | \\(?P<escaped>.) | {_VARIABLE}
    | (?P<syntax>{_SUBSTITUTION}|\$['"]|[|&;<>()*]+) | (?P<plain>[^ \t\n'"\\])""",
    re.VERBOSE | re.DOTALL,
)
_IN_DOUBLE_QUOTES = re.compile(rf'\\(?P<escaped>[$`"\\\n])|{_VARIABLE}|(?P<syntax>{_SUBSTITUTION})')
# Typed by habit at the top of a script. The engine has its own rules for errors and echo.
_SHELL_OPTIONS = "set"
_SHELL_STATE = {"cd", "source", ".", "for", "while", "if", "case", "function", "unset", "pushd", "{"}
_CURE = "quote it if it is text, or queue `bash -c '...'`"


class Entry(NamedTuple):
    origin: str
    environment: dict[str, str]
    command: list[str]


def entry_of(words: Sequence[str], origin: str) -> Entry:
    """Split `NAME=value ... COMMAND ...`."""
    environment = {}
    command = list(words)
    while command and (assignment := _ASSIGNMENT.fullmatch(command[0])):
        environment[assignment[1]] = assignment[2]
        del command[0]
    return Entry(origin, environment, command)


def shell_line(variables: Mapping[str, str], command: Sequence[str]) -> str:
    assignments = [f"{name}={shlex.quote(value)}" for name, value in variables.items()]
    return " ".join([*assignments, shlex.join(command)])


def append(path: Path, entry: Entry) -> None:
    """Add a line, unless the file has it: running a driver script twice queues nothing twice."""
    line = shell_line(entry.environment, entry.command)
    if re.search("[\r\ud800-\udfff]", os.fsencode(line).decode(errors="surrogateescape")):
        raise RLScopeError(
            "a queue is UTF-8 text, and cannot hold this command's carriage return or raw bytes"
        )
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a+b") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        file.seek(0)
        text = _decode(file.read(), path)
        if f"\n{line}\n" not in f"\n{text}\n":
            start = "\n" if text and not text.endswith("\n") else ""
            file.write(os.fsencode(f"{start}{line}\n"))


def read(path: Path) -> list[Entry]:
    try:
        text = _decode(path.read_bytes(), path)
    except FileNotFoundError:
        raise RLScopeError(f"there is no queue file {path}; `--append COMMAND` makes one") from None
    return list(_Reader(text, str(path)).entries())


def _decode(content: bytes, path: Path) -> str:
    if b"\0" in content:
        raise RLScopeError(f"{path} is not UTF-8 text (UTF-16, perhaps); save it as UTF-8")
    try:
        text = re.sub(r"\r\n?", "\n", content.decode("utf-8-sig"))
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise RLScopeError(f"{path}, line {line}: this is not UTF-8 text; save the file as UTF-8") from None
    # As the locale would read it, so that the job gets these very bytes in any locale.
    return os.fsdecode(text.encode())


class _Reader:
    def __init__(self, text: str, name: str) -> None:
        self._text = text
        self._name = name
        self._position = 0
        self._variables = dict(os.environ)
        self._exported: dict[str, str] = {}

    def entries(self) -> Iterator[Entry]:
        while self._position < len(self._text):
            entry = entry_of(origin=self._origin(), words=self._line())
            first = entry.command[0] if entry.command else None
            if first is None:
                self._assign(entry.environment, export=False)
            elif first == "export":
                self._export(entry)
            elif first in _SHELL_STATE:
                raise RLScopeError(f"{entry.origin}: a queue cannot hold `{first}`; queue `bash -c '...'`")
            elif first != _SHELL_OPTIONS:
                yield entry._replace(environment={**self._exported, **entry.environment})

    def _export(self, entry: Entry) -> None:
        for word in entry.command[1:]:
            name, has_value, value = word.partition("=")
            if not re.fullmatch(_NAME, name):
                raise RLScopeError(f"{entry.origin}: `export` takes NAME=value, not {word!r}")
            self._assign({name: value if has_value else self._variables.get(name, "")}, export=True)

    def _assign(self, values: Mapping[str, str], export: bool) -> None:
        self._variables.update(values)
        for name, value in values.items():
            if export or name in self._exported or name in os.environ:
                self._exported[name] = value

    def _origin(self) -> str:
        line = self._text.count("\n", 0, self._position) + 1
        return f"{self._name}, line {line}"

    def _take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        match = pattern.match(self._text, self._position)
        if match:
            self._position = match.end()
        return match

    def _line(self) -> list[str]:
        words: list[str] = []
        while self._take(_GAP) and self._text[self._position : self._position + 1] not in ("", "\n"):
            words += self._word(may_assign=words[:1] == ["export"] or all(map(_ASSIGNMENT.fullmatch, words)))
        self._position += 1
        return words

    def _word(self, may_assign: bool) -> list[str]:
        """The next word. It is none, or several, if a bare variable in it is empty or holds spaces."""
        assignment = self._take(re.compile(f"{_NAME}=")) if may_assign else None
        home = self._take(_HOME)
        start = (assignment[0] if assignment else "") + (os.path.expanduser(home[0]) if home else "")
        words: list[str | None] = [start or None]
        while piece := self._take(_PIECE):
            text = self._meaning(piece)
            vanishes = piece.lastgroup in ("bare", "braced") and not assignment
            first, *rest = re.split(r"[ \t\n]+", text) if vanishes else [text]
            if first or piece.lastgroup in ("single", "double"):
                words[-1] = (words[-1] or "") + first
            words += [word or None for word in rest]
        if (stop := self._text[self._position : self._position + 1]) in ("'", '"', "\\"):
            problem = "the file ends in a backslash" if stop == "\\" else f"the quote {stop} is never closed"
            raise RLScopeError(f"{self._origin()}: {problem}")
        return [word for word in words if word is not None]

    def _meaning(self, piece: re.Match[str]) -> str:
        kind = piece.lastgroup or ""
        text = piece[kind]
        if kind == "syntax":
            raise RLScopeError(f"{self._origin()}: a queue cannot hold the shell's `{text}`; {_CURE}")
        if kind == "plain" and text in "“”‘’\N{NO-BREAK SPACE}":
            raise RLScopeError(
                f"{self._origin()}: {text!r} is a typographic quote or space; type a plain one, or quote it"
            )
        if kind in ("bare", "braced"):
            if text not in self._variables:
                raise RLScopeError(f"{self._origin()}: ${text} is not set")
            return self._variables[text]
        if kind == "double":
            return _IN_DOUBLE_QUOTES.sub(self._meaning, text)
        return "" if kind == "escaped" and text == "\n" else text
