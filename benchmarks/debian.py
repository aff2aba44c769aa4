"""Fetching Debian source packages through the machine's own apt sources, without root."""

import functools
import re
import sys
import tempfile
import threading
from pathlib import Path

from compiler_opt.support import errors, storage
from compiler_opt.toolchain import process

_APT = Path("/etc/apt")
_UPDATING = threading.Lock()
_LATER_RELEASES = {"micropython": "trixie"}  # Debian 12 has no such package.


@functools.cache
def _apt_get(state: Path, release: str) -> tuple[str, ...]:
    """Returns an apt-get that has its own lists, with a `deb-src` twin of each `deb` source.

    A `release` takes the place of Debian 12.
    """
    state = state / release
    for folder in ("sources", "lists/partial", "cache"):
        (state / folder).mkdir(parents=True, exist_ok=True)
    for path in [*_APT.glob("sources.list"), *_APT.glob("sources.list.d/*")]:
        text = path.read_text()
        if re.search("debian|ubuntu", text):  # Vendors' own repositories have no sources.
            text = re.sub(r"(?m)^deb-src\s.*", "", text)
            text = re.sub(r"(?m)^deb\s", "deb-src ", text)
            text = re.sub(r"(?m)^Types:.*", "Types: deb-src", text)
            text = text.replace("bookworm", release) if release else text
            (state / "sources" / path.name).write_text(text)
    command = (
        "apt-get",
        "-oDir::Etc::SourceList=/dev/null",
        f"-oDir::Etc::SourceParts={state}/sources",
        f"-oDir::State::Lists={state}/lists",
        f"-oDir::Cache={state}/cache",
    )
    try:
        process.run([*command, "update"])
    except errors.CommandError as error:
        print(f"Some apt sources did not answer: {error.reason}", file=sys.stderr)
    return command


def _download(package: str, state: Path, folder: Path) -> None:
    """Takes the newest version or else the release's own, as a mirror may lack an update."""
    with _UPDATING:
        apt_get, *options = _apt_get(state, _LATER_RELEASES.get(package, ""))
    command = [apt_get, *options, "source", "--download-only"]
    try:
        process.run([*command, package], cwd=folder)
    except errors.CommandError:
        listing = process.run(["apt-cache", *options, "madison", package]).stdout
        released = re.search(r"\| *(\S+) \| \S+ \w+/main Sources", listing)
        if not released:
            raise
        print(f"The newest {package} is not to be had; taking {released[1]}.", file=sys.stderr)
        for partial in folder.iterdir():
            partial.unlink()
        process.run([*command, f"{package}={released[1]}"], cwd=folder)


def fetch(package: str, work: Path) -> Path:
    """Returns the unpacked and patched source of `package`, fetching it into `work` once."""
    source = work / "sources" / package
    if not source.is_dir():
        with storage.replacing(source) as draft, tempfile.TemporaryDirectory() as download:
            _download(package, work / "apt", Path(download))
            process.run(["dpkg-source", "--extract", next(Path(download).glob("*.dsc")), draft])
    return source


def version(source: Path) -> str:
    """Returns the Debian version of an unpacked source package."""
    return (source / "debian/changelog").read_text().partition("(")[2].partition(")")[0]


if __name__ == "__main__":
    try:
        print(fetch(sys.argv[1], Path(sys.argv[2]).absolute()))
    except errors.Error as failure:
        sys.exit(str(failure))
