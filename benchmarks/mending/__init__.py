"""The benchmark of faults that a listener hears, and of what mending them costs."""
