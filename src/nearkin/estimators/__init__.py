"""A module or folder for each family of estimators. Each only says how it picks its members."""
