"""Estimators without a target: similar rows, missing cells and odd rows."""
