"""Data sets for training and benchmarks: finding, fetching and sampling them."""
