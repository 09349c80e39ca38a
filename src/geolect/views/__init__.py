"""Charts, figures, the HTML report, and the server with its page."""

FIGURE_FORMATS = ("png", "pdf", "svg")
