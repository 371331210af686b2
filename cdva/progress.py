"""How long jobs report on themselves."""

from collections.abc import Callable

# Called with the amount done, and with the total if that is known.
Progress = Callable[[float, float | None], None]
