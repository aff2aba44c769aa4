"""Running a user's compile command with a policy.

This runs once for every file of a build, so on the plugin route it loads next to nothing.
"""

import contextlib
import os
import re
import shutil
import signal
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from compiler_opt.advisor import Route, check_can_measure
from compiler_opt.native import sources
from compiler_opt.policy import location
from compiler_opt.project import arguments
from compiler_opt.support import errors, storage

_CHANNEL_TIMEOUT = 3600.0
_NO_CODE = arguments.NO_CODE_OPTIONS | {"-###"}


def optimises(words: Sequence[str]) -> bool:
    """Returns whether a compiler's arguments have it optimise C, C++ or bitcode."""
    try:
        words = arguments.expand_response_files(words, Path.cwd())
    except arguments.Unusable:
        return False  # The compiler will say what is wrong.
    levels = [word for word in words if re.fullmatch(r"-O(\d*|[sgz]|fast)", word)]
    if not levels or levels[-1] == "-O0" or not _NO_CODE.isdisjoint(words):
        return False
    suffixes = arguments.SOURCE_SUFFIXES | arguments.BITCODE_SUFFIXES
    stated = re.search(r"(^| )-x ?(c|c\+\+|ir)( |$)", " ".join(words))
    return bool(stated) or any(w[:1] != "-" and Path(w).suffix in suffixes for w in words)


def launch(
    command: Sequence[str], policy_name: str | None, route: Route | None, measures: bool = False
) -> int:
    """Runs `command`, with the policy if it is an optimising compile. May not return.

    Args:
        command: A compiler and its arguments, perhaps behind another launcher.
        policy_name: The POLICY argument.
        route: "plugin" or "channel"; None takes the plugin if it can serve.
        measures: Whether to add the measuring inliner, which needs the plugin.
    """
    compiler, *words = arguments.without_launchers(command)
    if not optimises(words):
        _become(command)
    path = location.resolve(policy_name)
    # In the dependency file, if there is one, this has Ninja and Make follow the policy.
    followed = [f for f in (path, path / location.SAVED_MODEL_FILES[0]) if f.is_file()]
    extra = [word for f in followed for word in ("-Xclang", f"-fdepfile-entry={f.absolute()}")]
    at = len(command) - len(words)  # Not last, where a `--` would make them files.
    # A distributed ThinLTO backend loads no plugins.
    is_backend = any(word.startswith("-fthinlto-index=") for word in words)
    if measures:
        check_can_measure("channel" if location.is_foreign(path) or is_backend else route)
        route = "plugin"
    may_load = route is None and not location.is_foreign(path) and not is_backend
    if (may_load or route == "plugin") and (
        flag := _plugin_flag(compiler, path, not may_load, measures)
    ):
        _become([*command[:at], flag, *extra, *words])

    from compiler_opt.advisor import advice, channel_route
    from compiler_opt.policy import loading
    from compiler_opt.toolchain import driver, llvm

    triple = "" if policy_name else driver.target([compiler, *words])
    request = advice.Request(loading.load(policy_name, "llvm", triple))
    # Other launchers are left out: a cache cannot know what the channel would have answered.
    host = channel_route.ChannelAdvisor(llvm.find(compiler).major).host
    _, status = host([compiler, *extra, *words], request, _CHANNEL_TIMEOUT, log=None)
    return status if status >= 0 else 128 - status


def _plugin_flag(compiler: str, policy: Path, is_required: bool, measures: bool) -> str:
    """Returns the flag that loads the policy, or "" if there is no plugin and no headers.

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
    memo = storage.cache_dir() / "launches" / storage.digest(*stamps, location.read_bytes(policy))
    with contextlib.suppress(OSError):
        flag = os.fsdecode(memo.read_bytes())
        folder = Path(flag.partition("=")[2]).parent
        if folder.is_relative_to(storage.cache_dir()) and storage.is_intact(folder):
            return flag

    from compiler_opt.advisor import deploy
    from compiler_opt.toolchain import llvm

    clang = llvm.find(compiler)
    try:
        flag = deploy.compile_flag(deploy.deploy(clang, policy, measures=measures))
    except errors.ToolchainError:
        if is_required or clang.headers():
            raise
        return ""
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
