"""The routes that put a policy into stock clang: a pass plugin and a channel."""

from typing import Literal

from compiler_opt.support import errors

Route = Literal["plugin", "channel"]


def check_can_measure(route: Route | None) -> None:
    """Raises `InputError` if the route that a build must take has no measuring inliner."""
    if route == "channel":
        raise errors.InputError(
            "--measure needs the plugin, and so does not work with --route channel, a model that "
            "is not compiler-opt's own, or distributed ThinLTO. Leave one of them out."
        )
