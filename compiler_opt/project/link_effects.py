"""What a link command does to calls and code, beyond joining them."""

import contextlib
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path, PurePosixPath

from compiler_opt.project import arguments, libraries, link_words, linker_scripts, tasks, words
from compiler_opt.support import errors, storage
from compiler_opt.toolchain import driver

# GNU ld takes any start of a long option that is no other's.
_OPTION = re.compile(
    r"""--?(?P<name>wrap?|wr|defs(?:ym?)?|script|scri?p?|default-script|dT|library(?:-path)?
    |section-start|Map|output|version-script|dynamic-list|dependency-file|[\w-]+-ordering-file
    |retain-symbols-file|just-symbols|dynamic-linker)(?:=(?P<value>.*))?
    | -(?P<letter>T(?!(?:text|data|bss|\w+-segment)(?:=|$))|[Llo])(?P<joined>.+)?""",
    re.VERBOSE | re.DOTALL,
)
_LEAVES_OPEN = re.compile(r"-r|-i|-Ur|--?relocatable|--?allow-multiple-definition|(-z)?muldefs")
_EDITS_SYMBOLS = re.compile(r"-W|--(weaken|redefine-sym|prefix-symbols|globalize|add-symbol)")
_HINT = re.compile(r"-(wr|defs|d?T|scr|default-script|config|specs|l:)|\.(lds?|x|txt)$")
_OBJECT = re.compile(r"[^-].*\.(o|obj|lo|a)(\(.*\))?")
_SOURCE = re.compile(r".*\.([cCsS]|cc|cpp|cxx|ll)")
_LARGEST_SCRIPT = 1 << 24


class Effects:
    """Reads a link's options, as the linker gets them, and its scripts.

    Attributes:
        script: All its scripts.
        is_open: Whether any strong function may yet be replaced, as after a partial link.
        lays_out: Whether it may put code in more than one memory.
        scripts: The text of each file that was read as a script.
        paths: The file that each name of a script or an input led to.
        missing: The scripts that were not found.
    """

    def __init__(
        self, command: Sequence[str], directory: Path, copies: Mapping[str, Path] | None = None
    ) -> None:
        """Reads `command`, which runs in `directory`. `copies` stand in for some of its files."""
        self._directory = directory
        self._copies = copies or {}
        self._wrapped: set[str] = set()
        self.scripts: dict[str, str] = {}
        self.paths: dict[str, str] = {}
        self.missing: list[str] = []
        self._done: set[str] = set()
        given = _linker_words(command, directory)
        options = list(_options(given))
        self._folders = [value for name, value in options if name in ("L", "library-path")]
        self.script = linker_scripts.Script(self._include, self._folders.append)
        for name, value in options:
            self._take(name, value)
            while self.script.inputs:
                self._take(*next(_options([self.script.inputs.pop(0)])))
        self.is_open = bool(self.missing) or any(map(_LEAVES_OPEN.fullmatch, given))
        starts = any(name == "section-start" for name, _ in options)
        self.lays_out = starts or self.script.moves_code or bool(self.missing)

    @property
    def redirected(self) -> set[str]:
        """The symbols that it wraps or assigns, and those that it assigns to others."""
        return self._wrapped | self.script.assigned

    def follow(self, task: Sequence[str], directory: Path) -> None:
        """Takes in what a task before the link, such as `ld -r` or `objcopy`, does to calls."""
        if tasks.Task(directory, tuple(task), acts_as_driver=True).links_partly:
            earlier = Effects(task, directory, self._copies)
            self._wrapped |= earlier.redirected
            self.is_open |= bool(earlier.missing) or any(
                "muldefs" in w or "multiple-def" in w for w in task
            )
        else:
            self.is_open |= any(map(_EDITS_SYMBOLS.match, task))

    def places(self, file: str, archive: str = "") -> bool:
        """Returns whether a script names an object for another memory than other code's."""
        names = self._spellings(file)
        for library in self._spellings(archive) if archive else ():
            member = PurePosixPath(file).name
            names += [library, f"{library}:{member}", f"{library}({member})"]
        return self.script.places_file(names)

    def placed(
        self,
        objects: Iterable[str],
        archives: Mapping[str, libraries.Archive],
        before: Sequence[link_words.Command],
    ) -> set[str]:
        """Returns the objects that are placed, by their own names or by what a task makes."""
        homes = {member: path for path, one in archives.items() for member in one.members}
        placed: set[str] = set()

        def is_placed(path: str) -> bool:
            library = homes.get(path, "")
            return path in placed or library in placed or self.places(path, library)

        for task in reversed(before):
            given = [word.replace(link_words.ROOT, "") for word in task.words]
            output = tasks.Task(Path(), tuple(given)).output or given[-1]
            renames = any(re.match(r"--(rename|prefix(-alloc)?)-section", word) for word in given)
            if renames or is_placed(tasks.canonical(Path(task.directory), output)):
                placed.update(task.reads)
        return set(filter(is_placed, objects))

    def _spellings(self, file: str) -> list[str]:
        path = self._directory / file
        parts = path.parts[len(self._directory.parts) * path.is_relative_to(self._directory) :]
        return [str(PurePosixPath(*parts[start:])) for start in range(len(parts))]

    def _take(self, name: str, value: str) -> None:
        if name.startswith("wr"):
            self._wrapped.add(value)
        elif name.startswith("defs"):
            self.script.add(f"{value};")
        elif name in ("T", "dT", "default-script") or name.startswith("scr"):
            if value not in self._done:
                self._done.add(value)
                self.script.add(self._include(value))
        elif name in ("l", "library", ""):  # Any input that is text is a script.
            files = [value[1:]] if value[:1] == ":" else [f"lib{value}.so", f"lib{value}.a"]
            path = self._find(files if name else [value])
            if path and path not in self._done and not _SOURCE.fullmatch(path):
                self._done.add(path)
                self.script.add(self._text(path))

    def _find(self, names: Sequence[str]) -> str | None:
        beside = [str(Path(script).parent) for script in self.scripts]
        for folder in (".", *self._folders, *beside):
            for name in names:
                path = tasks.canonical(self._directory / folder, name)
                with contextlib.suppress(OSError):
                    if path in self._copies or Path(path).is_file():
                        self.paths[name] = path
                        return path
        return None

    def _include(self, name: str) -> str:
        if path := self._find([name]):
            return self._text(path)
        self.missing.append(name)
        return ""

    def _text(self, path: str) -> str:
        """Returns a file if it is a script, and otherwise ""."""
        file = self._copies.get(path, Path(path))
        with file.open("rb") as stream:
            start = stream.read(256)
        if b"\0" in start or start.startswith(b"!<"):
            return ""
        self.scripts[path] = storage.decode(file, storage.read_bytes(file, _LARGEST_SCRIPT))
        return self.scripts[path]


def of_link(
    link: link_words.Command,
    before: Sequence[link_words.Command],
    copies: Mapping[str, Path] | None = None,
    programs: Mapping[str, str] | None = None,
) -> Effects:
    """Reads a build's link and the tasks `before` it. `programs` stand in for some of theirs."""

    def as_built(command: link_words.Command) -> tuple[list[str], Path]:
        program, *rest = (word.replace(link_words.ROOT, "") for word in command.words)
        return [(programs or {}).get(program, program), *rest], Path(command.directory)

    effects = Effects(*as_built(link), copies)
    for task in before:
        effects.follow(*as_built(task))
    return effects


def may_have_any(commands: Iterable[link_words.Command]) -> bool:
    """Most links give no hint that they redirect or place anything, and need not be read."""
    return any(_HINT.search(word) for command in commands for word in command.words)


def _linker_words(command: Sequence[str], directory: Path) -> list[str]:
    """Returns the arguments of a link, and those that the driver adds, as from a config file."""
    program, *given = command
    given = _expanded(given, directory)
    planned: list[str] = []
    if not tasks.is_linker(program):
        # The objects need not exist yet. An option for the linker counts as an input.
        options = [word for word in given if not _OBJECT.fullmatch(word)]
        here = directory if directory.is_dir() else None
        with contextlib.suppress(errors.Error):
            said = driver.run(Path(program), ["-###", "-Wl,-v", *options], here).stderr
            jobs = [line for line in said.splitlines() if line.startswith(" ")]
            planned = words.split_response_file("".join(jobs[-1:]))[1:]
    parts = []
    for word in (*given, *planned):
        if word.startswith("-Wl,"):
            parts += word.split(",")[1:]
        elif word not in ("-Xlinker", "--for-linker"):
            parts.append(word.removeprefix("--for-linker="))
    return _expanded(parts, directory)


def _expanded(given: Sequence[str], directory: Path) -> list[str]:
    """Reads the response files. One that cannot be read is as a script that is missing."""
    found = []
    for word in given:
        try:
            found += arguments.expand_response_files([word], directory)
        except arguments.Unusable:
            found.append(f"-T{word[1:]}")
    return found


def _options(given: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Yields the name and value of some options, "" and each input, and "-" for the rest."""
    stream = iter(given)
    for word in stream:
        if match := _OPTION.fullmatch(word):
            value = match["value"] or match["joined"] or next(stream, "")
            yield match["name"] or match["letter"], value
        else:
            yield "-" * word.startswith("-"), word
