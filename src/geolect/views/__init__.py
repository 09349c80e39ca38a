"""Charts, figures, the HTML report, and the server with its page."""
