"""Read a tool's `command`, and keep its values from becoming flags or code."""

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import takewhile

from leastwise.core.values import JsonObject, shorten
from leastwise.policy.credential_reader import CredentialReader
from leastwise.policy.declared.parameters import Complaint, Declared, Parameter, ParameterReader
from leastwise.policy.declared.templates import Template, TemplateReader, texts_of
from leastwise.policy.reader import Reader
from leastwise.policy.settings import VARIABLE
from leastwise.policy.yaml_nodes import Node

# Editors and pagers take a command after `+`. Compilers and curl read the file named after `@`.
_FLAG_MARKS = ("-", "+", "@")
_INTERPRETER = re.compile(r"(?:ba|da|z|k|c|tc|fi|a)?sh|pwsh|powershell|cmd|python[0-9.]*|node|perl|ruby|php")
_TAKES_CODE = re.compile(r"-[a-z]*[cep]|-r|--eval|--print|-command|/[ck]", re.IGNORECASE)


@dataclass(frozen=True)
class Command(Declared):
    groups: tuple[tuple[Template, ...], ...]
    """Words that stand or fall together. Most are one word."""
    stdin: Template | None
    env: frozendict[str, str] = field(repr=False)
    show_stderr: bool
    writes: bool
    variables: Mapping[str, int] = field(compare=False, repr=False)

    def complaint(self, arguments: JsonObject) -> Complaint | None:
        for word in (word for group in self.groups for word in group):
            for slot in _opening_slots(word):
                for text in set(texts_of(slot, arguments)).difference(slot.listed) if not slot.choices else ():
                    if text.startswith(_FLAG_MARKS) or not (text or word.lone_slot):
                        return (slot.name,), "it cannot be empty or start with `-`, `+` or `@`, as a flag does"
        return super().complaint(arguments)


def _opening_slots(word: Template) -> Iterator[Parameter]:
    """Those that may give the word its first letter. A variable may be empty."""
    opening = takewhile(lambda part: not (isinstance(part, str) and VARIABLE.sub("", part)), word.parts)
    return (part for part in opening if isinstance(part, Parameter))


def _is_fixed(slot: Parameter) -> bool:
    return bool(slot.choices or slot.listed)


class CommandReader:
    def __init__(self, read: Reader, args: ParameterReader) -> None:
        self._read = read
        self._faults = read.faults
        self._args = args
        self._templates = TemplateReader(read, args)

    def command(self, keys: Mapping[str, Node], *, writes: bool) -> Command:
        node, templates = keys["command"], self._templates
        groups = tuple(map(self._group, node.value)) if isinstance(node.value, list) else ()
        stdin = (
            templates.template(templates.text(keys["stdin"], "`stdin`"), keys["stdin"].line)
            if "stdin" in keys
            else None
        )
        if groups and groups[0]:
            self._check_words([word for group in groups for word in group], stdin, node.line)
            self._args.check_all_are_used("{NAME}")
        else:
            example = ", ".join(f'"{it}"' if "{" in it else it for it in shorten(node.written).split()) or "git, status"
            self._read.wrong(
                node, "`command`", "a list of the program and its arguments", f"Write it like [{example}]."
            )
        env = frozendict(CredentialReader(self._read, templates.text).env(keys.get("env")))
        shows = self._read.flag(keys.get("show_stderr"), "`show_stderr`")
        return Command(self._args.parameters, self._args.schema, groups, stdin, env, shows, writes, templates.variables)

    def _group(self, node: Node) -> tuple[Template, ...]:
        items = node.value if isinstance(node.value, list) else [node]
        texts = [self._templates.text(item, "an item of `command`") for item in items]
        words = tuple(self._templates.template(text, node.line, alone=("array",)) for text in texts)
        if len({slot for word in words for slot in word.slots if slot.type == "array"}) > 1:
            self._faults.add(node.line, "one group in `command` holds two lists", "Give each a group of its own.")
        return words

    def _check_words(self, words: list[Template], stdin: Template | None, line: int) -> None:
        if words[0].slots:
            self._faults.add(line, "a slot would let the model choose the program", "Write the program's name out.")
        runs_code = False
        previous = ""
        for word in words:
            text = "".join(part for part in word.parts if isinstance(part, str))
            free = [slot for slot in word.slots if not _is_fixed(slot) and "string" in (slot.type, slot.item_type)]
            if free and runs_code and _TAKES_CODE.fullmatch(previous):
                hint = """Pass it after the script, as in [sh, -c, 'wc -l "$1"', sh, "{name}"]."""
                self._faults.add(line, f"`{{{free[0].name}}}` would be run as code", hint)
            elif free and _names_a_flag(word, free[0]):
                hint = "Write `--flag={name}`, or the flag and the slot as two items. To pick a flag, use `choices`."
                self._faults.add(line, f"`{{{free[0].name}}}` would be part of a flag's name", hint)
            runs_code = runs_code or _is_interpreter(text)
            previous = text
        if stdin and stdin.slots and not words[1:] and _is_interpreter(previous):
            self._faults.add(line, "`stdin` would be run as code", "Name the script that is to read it.")


def _is_interpreter(program: str) -> bool:
    return bool(_INTERPRETER.fullmatch(os.path.basename(program).lower().removesuffix(".exe")))


def _names_a_flag(word: Template, slot: Parameter) -> bool:
    opening = "".join(part for part in word.parts[: word.parts.index(slot)] if isinstance(part, str))
    return opening.startswith("-") and "=" not in opening
