"""The limit: pyarrow decodes a file on all cores and does nothing else."""

import sys

path = sys.argv[1]
if path.endswith(".parquet"):
    import pyarrow.parquet as pq

    for _ in pq.ParquetFile(path, memory_map=True).iter_batches():
        pass
else:
    from pyarrow import csv

    csv.read_csv(path)
