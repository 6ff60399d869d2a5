"""The first paper's algorithms: k-means, and then reassignment under each objective."""
