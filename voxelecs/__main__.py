"""``python -m voxelecs`` is the ``voxelecs`` command."""

import sys

from voxelecs.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
