"""Train linear models on CSV and Parquet files of any size."""

from typing import TYPE_CHECKING, Any

from sgdcli.errors import DataError, DivergedError, SgdError, UsageError

if TYPE_CHECKING:
    from sgdcli.api import Model, load, train

__version__ = "0.1.0"
__all__ = ["DataError", "DivergedError", "Model", "SgdError", "UsageError", "load", "train"]


def __getattr__(name: str) -> Any:
    """The API loads on first use, so that `sgd --help` needs no heavy library."""
    if name not in __all__:
        raise AttributeError(f"module 'sgdcli' has no attribute {name!r}")
    from sgdcli import api

    return getattr(api, name)
