"""Explanations, unfamiliar rows and disputed labels, with their text, plots and page."""
