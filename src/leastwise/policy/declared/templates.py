"""Fixed text with `{name}` slots, for a URL, a body or a command's argument."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from leastwise.core.values import JsonObject, shorten, to_json
from leastwise.policy.declared.parameters import NAME, Parameter, ParameterReader
from leastwise.policy.reader import Reader
from leastwise.policy.settings import read_setting
from leastwise.policy.yaml_nodes import Node

_MARK = re.compile(rf"\{{(?P<doubled>\{{{NAME}\}})\}}|(?<!\$)\{{(?P<slot>{NAME}|caller\.{NAME})\}}")

type Spell = Callable[[str], str]


@dataclass(frozen=True)
class Template:
    parts: tuple[str | Parameter, ...]
    """The fixed text may hold `${VAR}`."""

    @property
    def slots(self) -> list[Parameter]:
        return [part for part in self.parts if isinstance(part, Parameter)]

    @property
    def lone_slot(self) -> Parameter | None:
        return self.slots[0] if len(self.parts) == 1 and self.slots else None

    def texts(
        self, arguments: JsonObject, fixed: Spell, encoded: Spell = str, *, opening: Spell | None = None
    ) -> list[str]:
        """The text, once for each item if a list fills it, and not at all if one of its arguments was left out.

        `fixed` spells the policy's own text, or `opening` where that comes first. `encoded` spells a value.
        """
        if any(slot.name not in arguments for slot in self.slots):
            return []
        if lone := self.lone_slot:
            return [encoded(text) for text in texts_of(lone, arguments)]
        text = ""
        for at, part in enumerate(self.parts):
            spell = opening if opening and not at else fixed
            text += spell(part) if isinstance(part, str) else encoded(texts_of(part, arguments)[0])
        return [text]


def texts_of(slot: Parameter, arguments: JsonObject) -> list[str]:
    value = arguments.get(slot.name, [])
    items = value if type(value) is list else [value]
    return [slot.choices.get(item, item) if type(item) is str else to_json(item) for item in items]


class TemplateReader:
    def __init__(self, read: Reader, args: ParameterReader) -> None:
        self._read = read
        self._args = args
        self.variables: dict[str, int] = {}

    def text(self, node: Node, what: str) -> str:
        if self.lacks_quotes(node):
            return ""
        return read_setting(self._read, node, what, self.variables) or ""

    def lacks_quotes(self, node: Node) -> bool:
        """True, with a fault, for a bare `{name}`, which YAML takes for a mapping."""
        entries = list(node.value.items()) if isinstance(node.value, dict) else []
        if len(entries) != 1 or entries[0][1].value is not None or entries[0][1].written:
            return False
        name = shorten(entries[0][0])
        self._args.use(name, f"{{{name}}}", node.line)
        self._read.faults.add(node.line, f"YAML reads `{{{name}}}` as a mapping", f'Put it in quotes: "{{{name}}}".')
        return True

    def template(self, text: str, line: int, *, alone: tuple[str, ...] = ()) -> Template:
        """`alone` are the types, beyond single values, that may fill the whole of it."""
        parts: list[str | Parameter | None] = []
        taken = 0
        for mark in _MARK.finditer(text):
            parts += text[taken : mark.start()], mark["doubled"] or self._slot(mark["slot"], line)
            taken = mark.end()
        template = Template(tuple(filter(None, [*parts, text[taken:]])))
        for slot in template.slots:
            is_nested = slot.type == "object" or slot.item_type in ("array", "object")
            kind = "object" if is_nested else slot.type
            if kind in ("array", "object") and not (template.lone_slot and kind in alone):
                hint = (
                    "A list can fill a whole query value or a whole item of `command`. An object goes only in `json`."
                )
                self._read.faults.add(line, f"`{{{slot.name}}}` is not a single value, so it cannot stand here", hint)
        return template

    def check_stands_alone(self, template: Template, line: int) -> None:
        """What is left out takes the whole text along, and with it perhaps a filter that the policy meant to fix."""
        for slot in template.slots if template.parts[1:] else ():
            if slot.may_be_absent:
                hint = 'Make it the whole value, or replace `optional` with a `default`, such as "".'
                self._read.faults.add(
                    line, f"without `{{{slot.name}}}`, the text around it would be left out too", hint
                )

    def _slot(self, name: str, line: int) -> Parameter | None:
        if name.startswith("caller."):
            hint = f"Declare an argument such as `user: {{bind: {name}}}`, and write `{{user}}`."
            self._read.faults.add(line, f"`{{{name}}}` is not a slot", hint)
            return None
        return self._args.use(name, f"{{{name}}}", line, f"For the plain text, write `{{{{{name}}}}}`.")
