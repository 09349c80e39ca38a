"""`python -m geolect`."""

import sys

from geolect.cli import program

sys.exit(program())
