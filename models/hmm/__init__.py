"""The sticky HDP hidden Markov model."""
