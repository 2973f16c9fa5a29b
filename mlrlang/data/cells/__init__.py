"""What a column is: evidence from each block of cells, one decision from their sum, then the values."""
