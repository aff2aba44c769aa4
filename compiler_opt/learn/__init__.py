"""TF-Agents networks, replay buffer and agents. Importing this loads TensorFlow."""

import importlib.util
import logging
import os
import sys

from compiler_opt import errors

if not importlib.util.find_spec("tf_agents"):
    raise errors.ToolchainError(
        "Learning and export need TF-Agents, which runs only on Python 3.10 and 3.11, and is not "
        f"installed in this Python {sys.version_info.major}.{sys.version_info.minor}. In a "
        "checkout of compiler-opt, run: uv tool install --python 3.11 ."
    )

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
# The network is tiny, so threads gain nothing, and one thread sums in the same order every time.
os.environ.setdefault("TF_NUM_INTRAOP_THREADS", "1")
os.environ.setdefault("TF_NUM_INTEROP_THREADS", "1")
logging.getLogger("tensorflow").setLevel(logging.ERROR)
