"""Tables in: sources of rows, file readers and the first pass."""
