#!/usr/bin/env python3
"""The relay's error rate, headless. The same as `relaychart relay-sim`."""

import sys

from relaychart.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["relay-sim", *sys.argv[1:]]))
