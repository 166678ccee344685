"""How well one model will do on new rows, and the report of a fit."""
