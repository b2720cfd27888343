"""Clusters that franchise starts from a profile, and the queues that take its driver."""
