"""From probes or sampled episodes to steps that a learner can take."""
