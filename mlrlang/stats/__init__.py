"""Arrays in, arrays out: least squares, covariances, tests and searches."""
