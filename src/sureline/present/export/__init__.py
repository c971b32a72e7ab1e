"""Writing the rows of the user's files out again, with results beside them."""
