"""Train linear models on CSV and Parquet files of any size."""

from typing import TYPE_CHECKING, Any

from sgdcli.errors import DataError, DivergedError, SgdError, SgdWarning, UsageError

if TYPE_CHECKING:
    from sgdcli.api import Model, Tuned, figure, load, to_html, to_json, to_onnx, to_sql, train, tune, update

__version__ = "0.3.0"
__all__ = [
    "DataError",
    "DivergedError",
    "Model",
    "SgdError",
    "SgdWarning",
    "Tuned",
    "UsageError",
    "figure",
    "load",
    "to_html",
    "to_json",
    "to_onnx",
    "to_sql",
    "train",
    "tune",
    "update",
]


def __getattr__(name: str) -> Any:
    """The API loads on first use, so that `sgd --help` needs no heavy library."""
    if name not in __all__:
        raise AttributeError(f"module 'sgdcli' has no attribute {name!r}")
    from sgdcli import api

    return getattr(api, name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
