"""The look that every figure shares."""

from contextlib import AbstractContextManager

import matplotlib.style

from rlscope import stages

# Within each palette no two colours are close in lightness, so they stay apart in greyscale and
# for colour-blind readers.
LAYER_COLOURS = {
    "Python": "#f2b33d",
    "Backend": "#1b4a85",
    "Simulator": "#38ab96",
    "CUDA": "#b04c14",
    "Wait": "#e6e6e6",
    "GPU": "#1f1a2b",
}
STAGE_COLOURS = {
    stages.SIMULATION: "#38ab96",
    stages.INFERENCE: "#f2b33d",
    stages.BACKPROPAGATION: "#1b4a85",
    stages.OTHER: "#e6e6e6",
    stages.STARTUP: "#6e6e6e",
}
INK = "#1a1a1a"
MUTED_INK = "#555555"
GRID = "#dddddd"

COLUMN_WIDTH_INCHES = 3.35
FONT_POINTS = 7.0
SMALL_FONT_POINTS = 6.0
PNG_DPI = 200

_SETTINGS = {
    "font.size": FONT_POINTS,
    # Publishers refuse matplotlib's default Type 3 fonts; 42 embeds TrueType.
    "pdf.fonttype": 42,
    "ps.fonttype": 42,
    # A dollar sign in a user's label is a dollar sign.
    "text.parse_math": False,
    "text.color": INK,
    "axes.edgecolor": MUTED_INK,
    "axes.linewidth": 0.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": GRID,
    "grid.linewidth": 0.4,
    "hatch.linewidth": 0.5,
    "legend.frameon": False,
    "xtick.major.width": 0.5,
    "ytick.major.width": 0.5,
    "xtick.major.size": 2,
    "ytick.major.size": 2,
    "xtick.major.pad": 2,
    "ytick.major.pad": 2,
    "savefig.dpi": PNG_DPI,
}


def figure_style() -> AbstractContextManager[None]:
    """Build and save figures inside this. It also shuts out the user's matplotlibrc."""
    return matplotlib.style.context(_SETTINGS, after_reset=True)
