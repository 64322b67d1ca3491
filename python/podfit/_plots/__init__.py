"""Pictures of results. Each stays readable at any size, by showing the largest rows and saying how many there are."""

from .._table import require

require("matplotlib", "plot")
