"""Types and names of command-line options."""

import argparse
import math
import re

from relaychart.relay import METHODS

DEMAPPERS = ", ".join(METHODS) + ", or your own as module:Class"


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def positive(text: str) -> float:
    try:
        if 0 < float(text) < math.inf:
            return float(text)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"must be a positive number without a unit, not {text!r}")


def natural(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"must be a whole number, not {text!r}")
    return int(text)


def demapper(text: str) -> str:
    if text not in METHODS and ":" not in text:
        raise argparse.ArgumentTypeError(f"invalid choice: {text!r} (choose from {DEMAPPERS})")
    return text


def count(text: str) -> int:
    if not natural(text):
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def numbers(text: str) -> list[int]:
    """Whole numbers and ranges, as in 0,27-37."""
    spans = [re.fullmatch(r"(\d{1,6})(?:-(\d{1,6}))?", word) for word in text.replace(",", " ").split()]
    ranges = [range(int(span[1]), int(span[2] or span[1]) + 1) for span in spans if span]
    if not spans or len(ranges) < len(spans) or not all(ranges):
        raise argparse.ArgumentTypeError(
            f"must be whole numbers or rising ranges, such as 0,27-37, not {text!r}"
        )
    return [number for each in ranges for number in each]


def image(text: str) -> str:
    if not text.lower().endswith((".png", ".pdf", ".svg")):
        raise argparse.ArgumentTypeError(f"must end in .png, .pdf or .svg, and {text!r} doesn't")
    return text
