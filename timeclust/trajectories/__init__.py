"""States to metaclusters."""
