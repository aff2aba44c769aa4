"""Choosing a route into clang, and proving that it works before any long job."""

import tempfile
from pathlib import Path

from compiler_opt.advisor import Route, advice, channel_route, check_can_measure, plugin_route
from compiler_opt.policy import model
from compiler_opt.support import console, errors
from compiler_opt.toolchain import llvm

_PROBE = "int g(void); static int f(void) { return g() + 1; } int h(void) { return f(); }\n"


def open_route(clang: llvm.Clang, route: Route, measures: bool = False) -> advice.Advisor:
    """Returns the advisor for "plugin" or "channel", once it has answered a real compile."""
    advisor: advice.Advisor
    if route == "plugin":
        advisor = plugin_route.PluginAdvisor(clang, measures)
    else:
        advisor = channel_route.ChannelAdvisor(clang.major)
    with tempfile.TemporaryDirectory(prefix="compiler-opt-") as scratch:
        source = Path(scratch, "probe.c")
        source.write_text(_PROBE)
        command = [str(clang.path), "-Oz", "-c", str(source), "-o", f"{source}.o"]
        try:
            asked = advisor.compile(command, advice.Request(model.HEURISTIC), timeout=60).sites
            problem = "" if asked else "it was never asked about a call"
        except errors.CommandError as error:
            problem = error.reason
    if problem:
        raise errors.ToolchainError(
            f"The {route} route does not work with {clang.path}: {problem}. "
            f"Use another clang: {llvm.install_command()}"
        )
    return advisor


def best(clang: llvm.Clang, route: Route | None = None, measures: bool = False) -> advice.Advisor:
    """Returns the advisor for `route`; for None, the plugin if it works and else the channel."""
    if measures:
        check_can_measure(route)
        return open_route(clang, "plugin", measures)
    if route:
        return open_route(clang, route)
    try:
        return open_route(clang, "plugin")
    except errors.ToolchainError as error:
        console.note(f"{error}\nUsing the channel route instead, which can measure but not build.")
        return open_route(clang, "channel")
