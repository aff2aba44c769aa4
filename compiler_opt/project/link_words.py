"""Rewriting a link command so that it runs in a scratch copy of the files that it reads.

The copy keeps every file at its own path below `ROOT`. So relative paths and the file patterns of a
linker script mean what they did, and whatever the linker writes lands in the copy.
"""

import dataclasses
import os
import re
from collections.abc import Container, Iterator, Sequence
from pathlib import Path

from compiler_opt.project import arguments, tasks
from compiler_opt.support import storage

ROOT = "{root}"

# Symbols stay, to tell whose bytes are whose; they are not loaded, so the size is the same. Neither
# a policy nor a cache of the build may reach our link, and our stack sizes are no orphans.
_DROPPED = re.compile(
    r"""-[sx] | --?strip-all | --discard-all | --orphan-handling=.*
    | -.*pass-plugin=.*compiler-opt\.so | --thinlto-cache-.* | --?plugin-opt=cache-.*
    | -flto-incremental=.* | --?oformat=(binary|ihex|srec)""",
    re.VERBOSE,
)
# With it go a policy's options, and a marker for ThinLTO's cache.
_OUR_LINK_FLAG = re.compile(
    r"(?<![^\0])(?:-Wl,|-Xlinker\0)?--load-pass-plugin=[^\0]*?compiler-opt\.so"
    r"(?:(?:,|\0|\0-Xlinker\0)(?:-O2|--icf=safe))*"
    r"(?:(?:,|\0|\0-Xlinker\0)(?:-mllvm|-view-bfi-func-name=[^,\0]*)){2}\0"
)
_OPTION = re.compile(r"(--?[\w-]+=(?:[\w-]+=)?|-[LTlBIR](?=[^=]+$))?(.*)", re.DOTALL)
_STORED_IN_THE_IMAGE = re.compile(r"--?(rpath|soname|dynamic-linker|h)")
_OF_THE_TOOLCHAIN = re.compile(
    r"--?(sysroot|ld-path|fuse-ld|gcc-.*|resource-dir|config|.*plugin|rpath-link|isystem|[BI])"
)
_WRITTEN = re.compile(r"--?(o|output|Map|dependency-file|out-implib|why-extract|.*(dir|obj-path))")
_SCRIPT = re.compile(r"--?(d?T|(default-|version-)?script|dynamic-list)")
_INPUT_SUFFIX = re.compile(r".*\.(o|obj|lo|a|so(\.\d+)*|ld|lds)")
_SHARED_LIBRARY = re.compile(r".*\.so(\.\d+)*")
_SEARCH_DIR = re.compile(r'\bSEARCH_DIR\s*\(\s*"?([^")]+)')
_NAMED_IN_A_SCRIPT = re.compile(r"\b(?:INCLUDE\s+(\S+)|(?:INPUT|GROUP|STARTUP)\s*\(([^)]*))")
_SYSTEM = re.compile(r"(/usr(/local)?)?/lib(32|64|x32)?/")


@dataclasses.dataclass(frozen=True)
class Command:
    """A link, ready to run in the copy. Files are named by `tasks.canonical`.

    Attributes:
        directory: Where the build runs it.
        words: The program and its arguments, with `ROOT` before absolute paths into the copy.
        folders: Those that must exist for what it writes.
        reads: Its inputs, but for the machine's own libraries.
    """

    directory: str
    words: tuple[str, ...]
    folders: tuple[str, ...]
    reads: tuple[str, ...] = ()


def for_linker(program: str, *options: str) -> list[str]:
    """Returns options of the linker as `program`, a driver or the linker itself, takes them."""
    if tasks.is_linker(program):
        return list(options)
    return [word for o in options for word in (["-Xlinker", o] if "," in o else [f"-Wl,{o}"])]


def cleaned(words: Sequence[str], directory: Path) -> list[str]:
    """Returns a link command without the options that would spoil a measurement."""
    return _joined(words[0], list(_atoms(words, directory)))


def relocate(task: tasks.Task, made: Container[str]) -> Command:
    """Rewrites a link. `made` has the files that the build makes, which may not exist yet."""
    files = _Files(Path(task.directory).resolve(), made)
    atoms, previous = [], ""
    for atom, is_wrapped in _atoms(task.words, task.directory):
        joined, value = _split(atom)
        option = joined.rstrip("=") or (previous if value[:1] != "-" else "")
        previous = "" if joined or value[:1] != "-" else atom
        atoms.append((joined + files.rewritten(option, value), is_wrapped))
    given = list(files.search_path)
    files.find_libraries()
    atoms += [(f"-L{ROOT}{folder}", False) for folder in files.search_path[len(given) :]]
    # What the driver adds by itself, such as a C library, is still found where it was.
    atoms += [(f"-L{folder}", False) for folder in given]
    # Assembly that the link itself compiles finds its headers where they were.
    atoms += [(f"-iquote{Path(p).parent}", False) for p in files.inputs if p.endswith(".S")]
    if any(_SHARED_LIBRARY.fullmatch(path) for path in files.inputs):
        # The libraries that those need in turn are not in the copy, and may be gone.
        atoms.append(("--allow-shlib-undefined", True))
    words = tuple(_joined(_program(task), atoms))
    return Command(str(files.directory), words, tuple(files.folders), tuple(files.inputs))


def of_task(task: tasks.Task, made: Container[str]) -> Command:
    """Rewrites a partial link, a copy of one file, or a run of `objcopy` or `strip` on one."""
    if task.links_partly:
        return relocate(task, made)
    for copy, original in task.copies.items():
        return copying(original, copy)
    (written,) = task.edits
    words, named = [_program(task)], []
    for word in arguments.expand_response_files(task.words[1:], task.directory):
        head, sign, name = word.rpartition("=")
        path = tasks.canonical(task.directory, name)
        is_file = name == written or path in made or os.path.isfile(path)  # noqa: PTH113
        words.append(f"{head}{sign}{ROOT}{path}" if is_file else word)
        named += [path] * is_file
    output = tasks.canonical(task.directory, written)
    if sum(path.endswith(tasks.OBJECT_SUFFIXES) for path in named) > 1:
        named.remove(output)
    return Command("/", tuple(words), (str(Path(output).parent),), tuple(named))


def copying(original: str, copy: str) -> Command:
    """Returns the command that copies a file."""
    return Command(
        "/", ("cp", ROOT + original, ROOT + copy), (str(Path(copy).parent),), (original,)
    )


def _program(task: tasks.Task) -> str:
    return str(task.directory / task.words[0]) if "/" in task.words[0] else task.words[0]


def _split(atom: str) -> tuple[str, str]:
    match = tasks.OUTPUT.fullmatch(atom) or _OPTION.fullmatch(atom)
    return (match[1] or "", match[2]) if match and match[2] else ("", atom)


def _atoms(words: Sequence[str], directory: Path) -> Iterator[tuple[str, bool]]:
    """Yields each argument that stays, and whether it was wrapped so as to reach the linker."""
    expanded = arguments.expand_response_files(words[1:], directory)
    stream = iter(
        _OUR_LINK_FLAG.sub("", "".join(f"{word}\0" for word in expanded)).split("\0")[:-1]
    )
    for word in stream:
        is_wrapped = word == "-Xlinker" or word.startswith("-Wl,")
        parts = (word.split(",")[1:] or [next(stream, "")]) if is_wrapped else [word]
        if word == "-x" and not tasks.is_linker(words[0]):
            next(stream, None)  # The language of sources, which are objects by now.
        if parts[:1] == ["--oformat"]:  # A raw image has the bytes of ELF's sections, unnamed.
            parts[:2] = [f"--oformat={''.join(parts[1:2]) or next(stream, '').split(',')[-1]}"]
        for atom in arguments.expand_response_files(parts, directory):
            if not _DROPPED.fullmatch(atom):
                yield atom, is_wrapped


def _joined(program: str, atoms: Sequence[tuple[str, bool]]) -> list[str]:
    groups = (for_linker(program, atom) if is_wrapped else [atom] for atom, is_wrapped in atoms)
    return [program, *(word for group in groups for word in group)]


class _Files:
    """Collects the files that one link reads and writes."""

    def __init__(self, directory: Path, made: Container[str]) -> None:
        self.directory = directory
        self.inputs: dict[str, None] = {}
        self.folders: dict[str, None] = {}
        self.search_path: list[str] = []
        self._made = made
        self._libraries: list[str] = []
        self._scripts: list[str] = []

    def rewritten(self, option: str, value: str) -> str:
        """Takes note of an argument, or of an option's value, and returns it for the copy."""
        if not value or value[0] == "-" or _STORED_IN_THE_IMAGE.fullmatch(option):
            return value
        path = tasks.canonical(self.directory, value)
        if option == "-R" and not self._is_known(path):  # Of a folder, it means -rpath.
            return value
        if option in ("-l", "--library"):
            self._libraries.append(value)
            return value
        if _OF_THE_TOOLCHAIN.fullmatch(option):
            return path if os.path.exists(path) and value[0] != "/" else value  # noqa: PTH110
        if _WRITTEN.fullmatch(option):
            self.folders[str(Path(path).parent)] = None
        elif _SYSTEM.match(f"{path}/") and path not in self._made:
            return value if value[0] == "/" else path
        elif option in ("-L", "--library-path"):
            self.search_path.append(os.path.realpath(path))
            return self._in_copy(value, self.search_path[-1])
        elif _SCRIPT.fullmatch(option) and "/" not in value and not self._is_known(path):
            self._scripts.append(value)  # The linker looks for it along the search path.
        elif self._is_known(path) or _SCRIPT.fullmatch(option) or _INPUT_SUFFIX.fullmatch(value):
            self.inputs[path] = None
            if _SCRIPT.fullmatch(option) or value.endswith((".ld", ".lds")):
                self._scripts.append(path)
        elif "/" in value and not Path(path).is_dir():  # Perhaps an output that we do not know.
            self.folders[str(Path(path).parent)] = None
        else:
            return value
        return self._in_copy(value, path)

    def find_libraries(self) -> None:
        """Adds the files that `-l` options and linker scripts name."""
        seen: set[str] = set()
        while self._scripts:
            for path in set(self._search([self._scripts.pop()], self.directory)) - seen:
                seen.add(path)
                self._read_script(Path(path))
        for name in self._libraries:
            self._search([name[1:]] if name[0] == ":" else [f"lib{name}.so", f"lib{name}.a"])

    def _read_script(self, path: Path) -> None:
        text = storage.decode(path, storage.read_bytes(path)) if path.is_file() else ""
        self.search_path += [tasks.canonical(self.directory, d) for d in _SEARCH_DIR.findall(text)]
        for included, listed in _NAMED_IN_A_SCRIPT.findall(text):
            self._scripts += [included.strip('";')] if included else []
            for name in re.findall(r'[^\s,"(]+', listed):
                if name.startswith("-l") and name[2:]:
                    self._libraries.append(name[2:])
                else:
                    self._search([name], self.directory, path.parent)

    def _search(self, names: Sequence[str], *first: Path) -> list[str]:
        for folder in (*first, *map(Path, self.search_path)):
            paths = (tasks.canonical(folder, name) for name in names)
            if found := [path for path in paths if self._is_known(path)]:
                self.inputs.update(dict.fromkeys(p for p in found if not _SYSTEM.match(p)))
                return found
        return []

    def _is_known(self, path: str) -> bool:
        return path in self._made or os.path.isfile(path)  # noqa: PTH113  (It never raises.)

    def _in_copy(self, value: str, path: str) -> str:
        """Keeps a relative spelling if it leads to the same file in the copy."""
        is_plain = os.path.normpath(value) == value.removeprefix("./")
        leads_there = os.path.normpath(f"/_{self.directory}/{value}") == f"/_{path}"
        return value if value[0] != "/" and is_plain and leads_there else ROOT + path
