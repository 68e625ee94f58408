"""The paper's head, the Bayesian head and the k-shot protocol."""
