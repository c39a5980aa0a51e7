"""`python -m raddle`, which is the `raddle` command."""

import sys

from ._command import main

sys.exit(main())
