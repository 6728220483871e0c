"""Many files in one call: from their names to tasks, and the places where those run."""
