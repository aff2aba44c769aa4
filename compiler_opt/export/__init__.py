"""Export to LLVM's own model formats. Importing this loads TensorFlow."""

from compiler_opt.support import tf_setup

tf_setup.load()
