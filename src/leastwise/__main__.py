import sys

from leastwise.cli import main

sys.exit(main())
