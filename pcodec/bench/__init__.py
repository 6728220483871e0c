"""Measuring networks on a data set, beside the paper's figures."""
