"""The shape of `corpus_description.json`. A field with a default is absent from older versions."""

from typing import Annotated

import msgspec

_NO_WAY_UP = r"(?!(.*/)?\.\.(/|$))"

# A path of the build, which stands for one in a scratch folder; and a path in the corpus.
Absolute = Annotated[str, msgspec.Meta(pattern=rf"(?s)^{_NO_WAY_UP}/(?!/)[^\0]*$")]
Relative = Annotated[str, msgspec.Meta(pattern=rf"(?s)^{_NO_WAY_UP}[^/\0][^\0]*$")]
_Count = Annotated[int, msgspec.Meta(ge=0)]


class Archive(msgspec.Struct):
    """A static library that is made anew."""

    archiver: str
    is_thin: bool
    members: tuple[Absolute, ...]


class Command(msgspec.Struct):
    """A link, or a task before it."""

    directory: Absolute
    arguments: Annotated[tuple[str, ...], msgspec.Meta(min_length=1)]
    folders: tuple[Absolute, ...]
    reads: tuple[Absolute, ...] = ()


class Link(Command, kw_only=True):
    """A build's own link."""

    file: Absolute
    archives: dict[Absolute, Archive]
    inputs: dict[Absolute, Relative]
    steps: tuple[Command, ...] = ()
    built_size: _Count | None
    departures: tuple[str, ...]


class Target(msgspec.Struct):
    """Modules that link together."""

    project: str
    name: str
    assumed: bool
    modules: tuple[str, ...]
    as_built: bool = False
    link: Link | None = None


class Ours(msgspec.Struct):
    """What we add to ml-compiler-opt's description."""

    version: int = 0
    clang: Annotated[str, msgspec.Meta(pattern=r"^(\d{1,4}(\..*)?)?$")] = ""
    triple: str = ""
    unextracted: _Count = 0
    skipped: tuple[str, ...] = ()
    is_chosen: bool = False
    redirected: tuple[str, ...] = ()
    placed_files: tuple[str, ...] = ()
    placed_sections: tuple[str, ...] = ()
    pending: tuple[str, ...] = ()
    targets: tuple[Target, ...] = ()


class Description(msgspec.Struct):
    """The whole file."""

    modules: Annotated[tuple[str, ...], msgspec.Meta(min_length=1)]
    has_thinlto: bool = False
    global_command_override: tuple[str, ...] | msgspec.UnsetType = msgspec.UNSET
    compiler_opt: Ours = msgspec.field(default_factory=Ours)
