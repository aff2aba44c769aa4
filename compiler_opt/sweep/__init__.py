"""Training once for each combination of gin values. Importing this loads TensorFlow."""

from compiler_opt.support import tf_setup

tf_setup.load()
