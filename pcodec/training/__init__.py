"""Training: recipes, data sets, objectives and the loop."""
