"""A tool that the host describes with a JSON Schema."""

from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any


@dataclass(frozen=True)
class Tool:
    """`run` takes the checked arguments as one dict. It may be sync or async."""

    name: str
    input_schema: Mapping[str, Any]
    run: Callable[[dict[str, Any]], Any]
    _: KW_ONLY
    description: str = ""
    output_schema: Mapping[str, Any] | None = None
