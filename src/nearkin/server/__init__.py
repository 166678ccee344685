"""`nearkin serve`: a model file behind HTTP, with a page for trying things."""
