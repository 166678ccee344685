"""Table files and named data sets."""
