"""The training loop, from corpus to export. Importing this loads TensorFlow."""

import compiler_opt.learn  # noqa: F401  (It checks for TensorFlow, and quiets it.)
