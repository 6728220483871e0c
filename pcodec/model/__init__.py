"""The networks, their quantisers and priors, and their weights."""
