"""Read `budget`."""

from dataclasses import dataclass
from typing import Literal

from leastwise.core.budgets import Budget
from leastwise.core.operands import CallerValue, RecordValue, Reference
from leastwise.core.selectors import Selector, dotted
from leastwise.policy import vocabulary
from leastwise.policy.bound_reader import BoundReader
from leastwise.policy.model import Mention
from leastwise.policy.reader import Reader
from leastwise.policy.yaml_nodes import Node

_FORMS = "Write `{sum: amount, max: 500, per: 24h}` or `{calls: 10, per: 24h}`."


@dataclass
class BudgetReader:
    read: Reader
    bound_reader: BoundReader
    pool: tuple[str, ...]
    mentions: list[Mention]

    def budgets(self, node: Node) -> tuple[Budget, ...]:
        if node.value == []:
            self.read.faults.add(node.line, "`budget` is empty", f"{_FORMS} Leave it out for no limit.")
        return tuple(budget for item in self.read.alternatives(node) if (budget := self._budget(item)))

    def _budget(self, node: Node) -> Budget | None:
        read, faults_before = self.read, len(self.read.faults.found)
        keys = read.mapping(node, "a budget", vocabulary.BUDGET, "per")
        if len(read.faults.found) == faults_before and keys.keys() - {"per", "by"} not in ({"calls"}, {"sum", "max"}):
            read.faults.add(node.line, "a budget takes either `sum` and `max`, or `calls`", _FORMS)
        if len(read.faults.found) > faults_before:
            return None
        summed = self._summed(keys["sum"]) if "sum" in keys else None
        limit_node = keys.get("max") or keys["calls"]
        limit = self.bound_reader.limit(
            limit_node, *(("`max`", read.number) if "max" in keys else ("`calls`", read.count))
        )
        if isinstance(limit, int | float) and limit < 0:
            read.wrong(limit_node, "`max`", "0 or more", "A budget counts upwards from zero.")
        per = keys["per"]
        window = None if per.value == "session" else read.duration(per, "`per`", "Or write `session`.")
        by = self._by(keys["by"]) if "by" in keys else None
        if per.value == "session" and (by == "all" or isinstance(by, CallerValue)):
            message = f"`by: {keys['by'].written}` does nothing with `per: session`: a session has one caller"
            read.faults.add(keys["by"].line, message, "Remove `by`, or give `per` a duration, such as `24h`.")
        if limit is None or len(read.faults.found) > faults_before:
            return None
        return Budget(summed, limit, window, by, self.pool, per.written, node.line)

    def _summed(self, node: Node) -> Selector | RecordValue | None:
        named = self.bound_reader.reference(node)
        return named if isinstance(named, RecordValue) else self._argument(node, "`sum`")

    def _by(self, node: Node) -> Selector | Reference | Literal["all"] | None:
        if node.value in ("caller", "caller.id"):
            return None
        named = self.bound_reader.reference(node)
        if named is not None:
            if named == CallerValue("roles"):
                hint = "Go by one value, such as `caller.tenant`, or put a budget under each role's `narrow`."
                self.read.faults.add(node.line, "`caller.roles` is a list, so no budget can go by it", hint)
            return named
        return "all" if node.value == "all" else self._argument(node, "`by`")

    def _argument(self, node: Node, what: str) -> Selector | None:
        if self.read.path(self.read.text(node, what), node.line) is None:
            return None
        self.mentions.append(Mention(dotted(node.written), node.line))
        return dotted(node.written)
