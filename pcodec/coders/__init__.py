"""Coders: between a cloud and the sections of a `.pcz` file."""
