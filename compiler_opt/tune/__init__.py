"""Search over one project's decisions. It needs no TensorFlow."""
