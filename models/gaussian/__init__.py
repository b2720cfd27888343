"""The Gaussian dish, which several jobs share."""
