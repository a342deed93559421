"""How long jobs tell their caller what they are doing."""


class Progress:
    """Does nothing. The command line has one that draws a bar."""

    def stage(self, name: str, total: int | None, unit: str) -> None:
        """A new stage begins, of `total` bytes ("B") or rows."""

    def advance(self, amount: int) -> None:
        """This much more of the stage is done."""
