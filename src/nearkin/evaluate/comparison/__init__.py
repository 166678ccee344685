"""`compare`, its result and its report."""
