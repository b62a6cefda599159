#!/usr/bin/env python3
"""A channel chart learned on the fly, headless. The same as `relaychart chart-sim`."""

import sys

from relaychart.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["chart-sim", *sys.argv[1:]]))
