"""Numbers of things, for messages."""


def counted(number: int, one: str, many: str | None = None) -> str:
    """`many` is needed only where it is not `one` with an s."""
    return f"{number:,} {one if number == 1 else many or one + 's'}"
