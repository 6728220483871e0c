"""The coder of the default mode: tiles as capsule codes, the rest on a grid, and repairs where they miss the bound."""
