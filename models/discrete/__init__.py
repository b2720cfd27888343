"""The dish of categories and counts, which several jobs share."""
