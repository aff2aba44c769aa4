"""TF-Agents networks, replay buffer and agents. Importing this loads TensorFlow."""

import contextlib
import importlib.util
import io
import logging
import os
import warnings

from compiler_opt.support import errors

if not importlib.util.find_spec("tf_agents"):
    raise errors.no_tensorflow()

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
# The network is tiny, so threads gain nothing, and one thread sums in the same order every time.
os.environ.setdefault("TF_NUM_INTRAOP_THREADS", "1")
os.environ.setdefault("TF_NUM_INTEROP_THREADS", "1")
logging.getLogger("tensorflow").setLevel(logging.ERROR)
warnings.filterwarnings("ignore", '"is( not)?" with a literal', SyntaxWarning)  # In TF-Agents.
with contextlib.redirect_stderr(io.StringIO()):  # It imports Gym, which prints a notice.
    importlib.import_module("tf_agents")
