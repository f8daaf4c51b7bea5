"""Statistical models: the hidden Markov tree and the neutrosophic set."""
