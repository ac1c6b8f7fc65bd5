"""`python -m tierkeep`."""

import sys

from tierkeep.cli.main import main

sys.exit(main())
