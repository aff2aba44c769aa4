"""Running a user's compile command with a policy.

This runs once for every file of a build, so it loads next to nothing.
"""

import contextlib
import os
import re
import shlex
import shutil
import signal
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from compiler_opt.advisor import Route, check_can_measure
from compiler_opt.native import sources
from compiler_opt.passes import Kind
from compiler_opt.policy import location
from compiler_opt.project import arguments
from compiler_opt.support import errors, storage

_NO_CODE = arguments.NO_CODE_OPTIONS | {"-###"}


def optimises(words: Sequence[str]) -> bool:
    """Returns whether a compiler's arguments may have it optimise C, C++ or bitcode."""
    # A configuration file may hold the level.
    levels = [word for word in words if re.fullmatch(r"-O(\d*|[sgz]|fast)|--config(=.*)?", word)]
    if not levels or levels[-1] == "-O0" or not _NO_CODE.isdisjoint(words):
        return False
    suffixes = arguments.SOURCE_SUFFIXES | arguments.BITCODE_SUFFIXES
    stated = re.search(r"(^| )-x ?(c|c\+\+|ir)( |$)", " ".join(words))
    return bool(stated) or any(w[:1] != "-" and Path(w).suffix in suffixes for w in words)


def launch(
    command: Sequence[str],
    policy_name: str | None,
    route: Route | None,
    measures: bool = False,
    kinds: Sequence[Kind] | None = None,
) -> NoReturn:
    """Becomes `command`, with the policy if it is an optimising compile.

    Args:
        command: A compiler and its arguments, perhaps behind another launcher.
        policy_name: The POLICY argument.
        route: Only the plugin builds, so "channel" is refused.
        measures: Whether to add the measuring inliner.
        kinds: The decisions that are the policy's; None is all that it has.
    """
    compiler, *words = arguments.without_launchers(command)
    try:
        expanded = arguments.expand_response_files(words, Path.cwd())
    except arguments.Unusable:
        expanded = None  # Clang may read what we cannot, and the plugin sees the level for itself.
    at = len(command) - len(words)  # Not last, where a `--` would make them files.
    if (not kinds or len(kinds) > 1) and (own := _for_lld(compiler, expanded or [], policy_name)):
        words = [f"-Wl,{','.join(own)}", *words]
        command = [*command[:at], *words]
    if expanded is not None and not optimises(expanded):
        _become(command)
    path = location.resolve(policy_name)
    is_backend = any(word.startswith("-fthinlto-index=") for word in expanded or words)
    if measures:
        check_can_measure("channel" if location.is_foreign(path) or is_backend else route)
    _refuse_channel(route, path)
    if is_backend:
        print(
            "compiler-opt: clang loads no plugin in a distributed ThinLTO backend, so "
            "this step keeps its heuristic.",
            file=sys.stderr,
        )
        _become(command)
    # In the dependency file, if there is one, this has Ninja and Make follow the policy.
    extra = [
        _plugin_flag(compiler, path, measures, kinds),
        "-Xclang",
        f"-fdepfile-entry={path.absolute()}",
    ]
    if expanded is None:  # It may be a link, which has no use for them.
        extra = ["--start-no-unused-arguments", *extra, "--end-no-unused-arguments"]
    _become([*command[:at], *extra, *words])


def cloning(model: object) -> str:
    """Returns the command that makes a policy of ours from someone else's model."""
    start = shlex.quote(f"Training.warm_start={str(model)!r}")
    return f"compiler-opt train build/ --out run --gin_file bc.gin --gin_param {start}"


def _for_lld(compiler: str, words: Sequence[str], policy_name: str | None) -> list[str]:
    """Returns the policy's options for lld, if the command ends in a whole link by it."""
    if not policy_name or not (_NO_CODE | {"-c", "-S", "-r", "-Wl,-r"}).isdisjoint(words):
        return []
    path = location.resolve(policy_name)
    if location.is_foreign(path) or not (own := location.options_for_lld(path)):
        return []
    from compiler_opt.toolchain import process

    try:
        planned = process.run([compiler, "-###", *words]).stderr
    except errors.CommandError:  # The command itself will say why.
        return []
    return own if re.search(r'^ "[^"]*\bld\.lld[\d.-]*" ', planned, re.MULTILINE) else []


def _refuse_channel(route: Route | None, policy: Path) -> None:
    """The channel sees no code, so it cannot keep the rules that keep a program the same."""
    if location.is_foreign(policy):
        raise errors.InputError(
            f"{policy}: this model runs only through the channel, which has no safety rules, so "
            f"`cc` does not build with it. Clone it into a policy: {cloning(policy)}"
        )
    if route == "channel":
        raise errors.InputError(
            "The channel has no safety rules, so `cc` does not build through it. Leave out "
            "--route channel. `compiler-opt doctor` says how to install LLVM's headers, which "
            "the plugin needs."
        )


def _plugin_flag(compiler: str, policy: Path, measures: bool, kinds: Sequence[Kind] | None) -> str:
    """Returns the flag that loads the policy.

    Asking clang for its version takes longer than all the rest, so the answer is remembered for
    as long as compiler, policy and plugin stay the same.
    """
    program = Path(shutil.which(compiler) or compiler).resolve()
    files = [
        program,
        *sources.of(sources.inliner(measures)),
        *(sources.FOLDER / "loader").iterdir(),
    ]
    stamps = [f"{file} {file.stat().st_ctime_ns}" for file in files if file.exists()]
    stamps += kinds or ()
    memo = storage.cache_dir() / "launches" / storage.digest(*stamps, location.read_bytes(policy))
    with contextlib.suppress(OSError):
        flag = os.fsdecode(memo.read_bytes())
        folder = Path(flag.partition("=")[2]).parent
        if folder.is_relative_to(storage.cache_dir()) and storage.is_intact(folder):
            return flag

    from compiler_opt.advisor import deploy
    from compiler_opt.toolchain import llvm

    clang = llvm.find(compiler)
    flag = deploy.compile_flag(deploy.deploy(clang, policy, measures=measures, kinds=kinds))
    if program.parent == clang.home:  # A wrapper may run another clang tomorrow.
        with contextlib.suppress(OSError):  # A read-only cache only makes each launch slower.
            storage.write(memo, flag)
    return flag


def _become(command: Sequence[str]) -> NoReturn:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    try:
        os.execvp(command[0], list(command))
    except OSError as error:
        raise errors.InputError(
            f"{command[0]}: {error.strerror}. Name a compiler that exists."
        ) from None
