"""Training, prediction and evaluation on a Dask cluster, with one machine's reader, design and kernel."""
