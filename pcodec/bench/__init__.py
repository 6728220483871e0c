"""Measuring networks on a data set beside the paper, and the modes on a file beside other codecs."""
