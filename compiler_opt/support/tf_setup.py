"""Loading TensorFlow on demand, and keeping it quiet."""

import contextlib
import functools
import importlib.util
import io
import logging
import os
import sys
import tempfile
import warnings
from collections.abc import Iterator
from typing import Any

from compiler_opt.support import errors


@functools.cache
def load() -> Any:
    """Imports TF-Agents, and returns the `tensorflow` module."""
    if not importlib.util.find_spec("tf_agents"):
        raise errors.no_tensorflow()
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
    # The network is tiny, so threads gain nothing, and one thread always sums in the same order.
    os.environ.setdefault("TF_NUM_INTRAOP_THREADS", "1")
    os.environ.setdefault("TF_NUM_INTEROP_THREADS", "1")
    logging.getLogger("tensorflow").setLevel(logging.ERROR)
    warnings.filterwarnings("ignore", '"is( not)?" with a literal', SyntaxWarning)  # In TF-Agents.
    with contextlib.redirect_stderr(io.StringIO()):  # It imports Gym, which prints a notice.
        importlib.import_module("tf_agents")
    return importlib.import_module("tensorflow")


@contextlib.contextmanager
def quiet() -> Iterator[None]:
    """Hides TensorFlow's chatter, part of which comes from C++ and obeys no log level."""
    import absl.logging

    verbosity = absl.logging.get_verbosity()
    absl.logging.set_verbosity(absl.logging.ERROR)
    sys.stderr.flush()
    saved = os.dup(2)
    try:
        with tempfile.TemporaryFile() as sink, warnings.catch_warnings():
            warnings.simplefilter("ignore")
            os.dup2(sink.fileno(), 2)
            yield
    finally:
        os.dup2(saved, 2)
        os.close(saved)
        absl.logging.set_verbosity(verbosity)
