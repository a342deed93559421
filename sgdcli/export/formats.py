"""Which export a set of flags asks for."""

from importlib.util import find_spec

from sgdcli.errors import UsageError
from sgdcli.export.description import description
from sgdcli.export.sql.query import query
from sgdcli.model.linear import LinearModel
from sgdcli.settings.exporting import Exporting


def exported(model: LinearModel, options: Exporting) -> bytes:
    if options.to == "onnx":
        if not find_spec("onnx"):
            raise UsageError("--to onnx needs the onnx extra. In sgd's checkout, run: pip install '.[onnx]'")
        from sgdcli.export.onnx.model import onnx_file

        return onnx_file(model, options)
    return (description if options.to == "json" else query)(model, options).encode()
