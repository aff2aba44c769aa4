"""Export to LLVM's own model formats. Importing this loads TensorFlow."""

import compiler_opt.learn  # noqa: F401  (It checks for TensorFlow, and quiets it.)
