"""The modes: each takes a whole stream through the coders, block by block."""
