"""FastGC, the default method: many cheap clusterings, scored without labels, then a vote."""
