"""TF-Agents networks, replay buffer and agents. Importing this loads TensorFlow."""

from compiler_opt.support import tf_setup

tf_setup.load()
