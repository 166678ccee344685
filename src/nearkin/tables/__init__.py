"""Tables as models see them: column kinds, names, targets, canonical rows, copies and folds."""
