"""`choose_k`, its result and its report."""
