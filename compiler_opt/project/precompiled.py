"""Finding the text behind a precompiled header, which is tied to one compiler and its flags."""

import dataclasses
from collections.abc import Sequence

from compiler_opt.project import database, words


@dataclasses.dataclass(frozen=True)
class Header:
    """A precompiled header, as a command names it.

    Attributes:
        text: What to give to `-include` in its place.
        binary: The precompiled file, which exists only once the project is built.
    """

    text: str
    binary: str


def as_text(
    options: Sequence[words.Option], entry: database.Entry
) -> tuple[list[words.Option], Header | None]:
    """Returns options that include every header as text, and the one that was precompiled."""
    changed, first = [], None
    for option in options:
        if option.name == "-include" and option.value:
            header = _behind_include(option.value, options, entry)
            option = include(header.text if header else option.value)
        elif option.name == "-include-pch" and option.value:
            header = _behind_binary(option.value, entry)
            option = include(header.text) if header else option
        else:
            header = None
        first = first or header
        # CMake names a header both ways, and one without a guard must not be read twice.
        if not header or option not in changed:
            changed.append(option)
    return changed, first


def include(name: str) -> words.Option:
    """Returns the option that includes `name`. It bypasses the driver, which prefers NAME.gch."""
    return words.Option("-include", name, for_frontend=True)


def _behind_binary(binary: str, entry: database.Entry) -> Header | None:
    beside = binary.removesuffix(".pch").removesuffix(".gch")
    if beside != binary and (entry.directory / beside).is_file():
        return Header(beside, binary)
    text = entry.precompiled.get(database.absolute(entry.directory, binary))
    return Header(str(text), binary) if text else None


def _behind_include(
    name: str, options: Sequence[words.Option], entry: database.Entry
) -> Header | None:
    """GCC looks for NAME.gch along the include path, and NAME itself need not be there."""
    folders = filter(None, (option.value_of("-I") for option in options))
    for stem in (name, *(f"{folder}/{name}" for folder in folders if entry.precompiled)):
        for binary in (stem + suffix for suffix in database.PRECOMPILED_SUFFIXES):
            path = database.absolute(entry.directory, binary)
            if path in entry.precompiled or path.is_file():
                return _behind_binary(binary, entry)
    return None
