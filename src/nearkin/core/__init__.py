"""The member list: its indexes, its vote, and the weight that it gives each training row."""
