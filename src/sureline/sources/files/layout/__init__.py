"""Which rows of a sheet are its data, which its header, and which neither."""
