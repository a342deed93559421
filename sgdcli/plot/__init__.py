"""Pictures of a model: what they show, and drawing them into image files."""

from importlib.util import find_spec

from sgdcli.errors import SgdError


def need_plot_extra(what: str, *packages: str) -> None:
    if not all(map(find_spec, packages)):
        install = f"pip install '.[plot]' in sgd's checkout, or pip install {' '.join(packages)}"
        raise SgdError(f"{what} needs the plot extra. Run {install}.")
