"""Where tables come from: arrays, data frames, Dask and files."""
