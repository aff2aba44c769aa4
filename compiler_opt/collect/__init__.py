"""Running a policy on a corpus, and turning what is measured into steps for a learner."""
