"""The routes that put a policy into stock clang: a pass plugin and a channel."""

from typing import Literal

Route = Literal["plugin", "channel"]
