"""What a command need not free before it ends."""


def leave_to_collector(*things: object) -> None:
    """They are freed by the next garbage collection, and not at once. A command ends before that.

    Freeing the facts or entries of a large build one by one takes a noticeable part of a command.
    """
    cycle: list[object] = [things]
    cycle.append(cycle)
