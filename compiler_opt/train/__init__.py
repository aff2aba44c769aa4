"""The training loop, from corpus to export. Importing this loads TensorFlow."""

from compiler_opt.support import tf_setup

tf_setup.load()
