"""A fitted model on a new table: how well it does, and how the table differs from training."""
