"""From the bytes of each format to a sheet of cells."""
