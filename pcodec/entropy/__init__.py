"""Adaptive range coding inside kernels. Every function here both writes and reads, so the two cannot drift apart."""
