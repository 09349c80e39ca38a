"""`python -m geolect`."""

import sys

from geolect.cli import main

sys.exit(main())
