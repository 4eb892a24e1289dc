"""From a parsed R file to Python objects, with its text and its repeated names intact."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from survrelief.readers.formats.text import decoded

_REPEAT_MARK = "\0"
"""Parts a repeated name from its number. No string in R can hold it."""


def converted(rdata: Any, parsed: Any) -> Any:
    """``rdata`` is the library, and ``parsed`` what its parser gave, which this changes.

    The library makes a dict of each named list, so of two columns with one name it would keep only
    the last. Repeats are numbered for it, and a data frame then gets its real names back.
    """
    kinds = rdata.parser.RObjectType
    flags = rdata.parser.CharFlags
    nodes = list(_nodes(parsed.object, rdata.parser))
    for node in nodes:
        is_marked = node.info.gp & (flags.UTF8 | flags.LATIN1)
        if node.info.type is kinds.CHAR and node.value and not (is_marked or node.value.isascii()):
            node.value = decoded(node.value, parsed.extra.encoding).encode()
            node.info.gp = flags.UTF8
    for node in nodes:
        if node.info.type is kinds.VEC:
            _number_repeats(_names(node))

    def data_frame(columns: Any, attributes: Mapping[str, Any]) -> pd.DataFrame:
        frame = rdata.conversion.dataframe_constructor(columns, attributes)
        return frame.rename(columns=lambda name: str(name).partition(_REPEAT_MARK)[0])

    constructors = {**rdata.conversion.DEFAULT_CLASS_MAP, "data.frame": data_frame}
    return rdata.conversion.convert(parsed, constructors, default_encoding="utf-8")


def element_name(key: object) -> str:
    """Of a converted list. Its second ``a`` is ``a#2``."""
    return str(key).replace(_REPEAT_MARK, "#")


def _nodes(root: Any, parser: Any) -> Iterator[Any]:
    """References are not followed, so each node comes once."""
    waiting = [root]
    while waiting:
        item = waiting.pop()
        if isinstance(item, parser.RObject):
            yield item
            waiting += [item.value, item.attributes, item.tag]
        elif isinstance(item, list | tuple):
            waiting += item
        elif hasattr(item, "hash_table"):  # An environment.
            waiting += [item.frame, item.hash_table]


def _names(node: Any) -> list[Any]:
    """The strings of its attribute ``names``. Attributes are a chain of (value, rest) pairs."""
    pair = node.attributes
    while pair is not None and pair.tag is not None:
        symbol = pair.tag.referenced_object or pair.tag
        value, pair = pair.value
        if symbol.value.value == b"names":
            return list(value.value)
    return []


def _number_repeats(names: list[Any]) -> None:
    n_seen: Counter[bytes] = Counter()
    for name in names:
        text = name.value or b""
        n_seen[text] += 1
        if n_seen[text] > 1:
            name.value = text + f"{_REPEAT_MARK}{n_seen[text]}".encode()
