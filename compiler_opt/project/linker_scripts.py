"""What a linker script assigns, and where it sends code.

The linked image tells where each function went. Only the script tells where one would go that is
not there, as when clang has inlined all its calls or nothing has been built yet.
"""

import fnmatch
import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, TypeAlias

# A word, or what is between two brackets, with the opening one first.
_Item: TypeAlias = "str | list[_Item]"

_TOKEN = re.compile(
    r'/\*.*?\*/|(?<!\S)#[^\n]*|("[^"]*"|(?:(?!/\*\s)[^\s(){};,"=<>])+|[<>=!]=|\S)', re.DOTALL
)
_SYMBOL = re.compile(r"[A-Za-z_$][\w.$]*")
_TRANSPARENT = re.compile(r"KEEP|REVERSE|SORT(_\w+)?")
_NO_SYMBOLS = ("MEMORY", "PHDRS", "VERSION")
_DEEPEST = 100
# Sections of code: without -ffunction-sections, and of a function that no pattern names.
_PLAIN_CODE = (".text.\1", ".text")


class Rule(NamedTuple):
    """Sends the sections that fit one pattern, from the files that fit another, to a memory.

    The memory is the name of a region. An output section that names none is a memory of its own.
    """

    file: str
    excluded: tuple[str, ...]
    section: str
    memory: str | int


class Script:
    """All the scripts of one link.

    Attributes:
        assigned: The symbols that they set, and those that they set another one to.
        inputs: The files that they add to the link, which may be scripts too.
    """

    def __init__(self, include: Callable[[str], str], search: Callable[[str], None]) -> None:
        """`include` returns the text of a file, and `search` hears of each `SEARCH_DIR`."""
        self.assigned: set[str] = set()
        self.inputs: list[str] = []
        self._rules: list[Rule] = []
        self._include = include
        self._search = search

    def add(self, text: str) -> None:
        """Reads one more script. What the linker would reject is passed over."""
        nest: list[list[_Item]] = [[""]]
        for token in self._tokens(text, ()):
            if token in ("(", "{") and len(nest) < _DEEPEST:
                nest[-1].append(inner := list["_Item"]([token]))
                nest.append(inner)
            elif token in (")", "}") and nest[1:]:
                nest.pop()
            else:
                nest[-1].append(token.strip('"'))
        self._read_assignments(nest[0], is_provided=False)
        for word, group in _groups(nest[0]):
            if word == "SECTIONS":
                self._read_sections(group)
            elif word in ("INPUT", "GROUP"):
                self.inputs += _words(group)

    @property
    def moves_code(self) -> bool:
        """Whether the scripts lay out the image."""
        return bool(self._rules)

    def places_file(self, names: Sequence[str]) -> bool:
        """Returns whether the code of an object, called any of `names`, goes to another memory."""
        return any(self._memory(names, s) != self._memory(["\1"], s) for s in _PLAIN_CODE)

    def placed_sections(self) -> list[str]:
        """Returns the patterns that send some functions to another memory than the rest."""
        usual = next(filter(None, (self._memory(["\1"], s) for s in _PLAIN_CODE)), None)
        return [
            rule.section
            for rule in self._rules
            if rule.memory != usual
            and not any(fnmatch.fnmatchcase(plain, rule.section) for plain in _PLAIN_CODE)
            and _may_be_code(rule.section)
        ]

    def _memory(self, names: Sequence[str], section: str) -> str | int | None:
        for rule in self._rules:
            fits = fnmatch.fnmatchcase(section, rule.section) and _fits(names, rule.file)
            if fits and not any(_fits(names, pattern) for pattern in rule.excluded):
                return rule.memory
        return None

    def _tokens(self, text: str, within: tuple[str, ...]) -> Iterator[str]:
        tokens: Iterator[str] = filter(None, _TOKEN.findall(text))
        for token in tokens:
            if token == "INCLUDE":
                if (name := next(tokens, "").strip('"')) not in within:
                    yield from self._tokens(self._include(name), (*within, name))
            elif token == "SEARCH_DIR":
                _, folder, _ = (next(tokens, "") for _ in range(3))
                self._search(folder.strip('"'))
            else:
                yield token

    def _read_assignments(self, items: list[_Item], is_provided: bool) -> None:
        for before, item, after in zip(["", *items], items, [*items[1:], ""], strict=False):
            if isinstance(item, list) and before not in _NO_SYMBOLS:
                # PROVIDE sets a symbol only if no object defines it.
                self._read_assignments(item, str(before).startswith("PROVIDE"))
            elif item == "=":
                for word in [after] if is_provided else [before, after]:
                    if isinstance(word, str) and _SYMBOL.fullmatch(word):
                        self.assigned.add(word)
        self.assigned -= {word for word, group in _groups(items) if group[0] == "("}  # Built in.

    def _read_sections(self, items: list[_Item]) -> None:
        for index, item in enumerate(items):
            if isinstance(item, list) and item[0] == "{":
                self._read_sections(item)  # Those of an OVERLAY.
                arrow, region, *_ = [*items[index + 1 : index + 3], "", ""]
                name = str(region).partition(":")[0] if arrow == ">" else ""
                memory = name or len(self._rules) + 1
                for file, not_files, sections in _patterns(item):
                    self._rules += [
                        Rule(file, not_files + more, section, memory)
                        for section, more, _ in _patterns(sections)
                    ]


def _groups(items: list[_Item]) -> Iterator[tuple[str, list[_Item]]]:
    """Yields each bracket that follows a word, with that word."""
    for word, group in itertools.pairwise(items):
        if isinstance(word, str) and isinstance(group, list):
            yield word, group


def _words(group: list[_Item]) -> list[str]:
    return [w for item in group[1:] for w in (_words(item) if isinstance(item, list) else [item])]


def _unwrapped(group: list[_Item]) -> Iterator[_Item]:
    """Yields what is in a bracket, without the words that only keep or sort."""
    items = iter(group[1:])
    for item in items:
        is_wrapper = isinstance(item, str) and _TRANSPARENT.fullmatch(item)
        if item == "INPUT_SECTION_FLAGS":
            next(items, None)
        elif is_wrapper and isinstance(inner := next(items, ""), list):
            yield from _unwrapped(inner)
        else:
            yield item


def _patterns(group: list[_Item]) -> Iterator[tuple[str, tuple[str, ...], list[_Item]]]:
    """Yields each pattern in a bracket, the files that it excludes, and the bracket after it."""
    items: list[_Item] = ["", *_unwrapped(group), ""]
    excluded: tuple[str, ...] = ()
    for before, item, after in zip(items, items[1:], items[2:], strict=False):
        if isinstance(item, list):
            excluded = tuple(_words(item)) if before == "EXCLUDE_FILE" else ()
        elif item != "EXCLUDE_FILE" and "=" not in (before, item, after) and item not in ";,":
            is_in_section = group[0] == "{"
            if isinstance(after, list) and after[0] == "(":
                yield item, excluded, after
            elif not is_in_section or re.search(r"\.(o|obj|a)\b", item):  # A file, whole.
                yield item, excluded, ["(", "*"]


def _fits(names: Sequence[str], pattern: str) -> bool:
    pattern = pattern.removeprefix(":").removeprefix("./") + "*" * pattern.endswith(":")
    return any(fnmatch.fnmatchcase(name, pattern) for name in names)


def _may_be_code(pattern: str) -> bool:
    start = re.split(r"[*?[]", pattern)[0]
    return start.startswith(".text.") or (start != pattern and ".text.".startswith(start))
