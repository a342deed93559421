"""Train linear models on CSV and Parquet files of any size."""

__version__ = "0.1.0"
