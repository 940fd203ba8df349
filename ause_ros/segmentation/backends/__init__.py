"""The ways to sample a network: the plain definition, and tuned ones for CPU and GPU."""
