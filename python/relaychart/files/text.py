"""Text files, as editors, spreadsheets and terminals save them."""


def decoded(data: bytes) -> str:
    """By its byte order mark, else as UTF-8, else as Windows-1252."""
    from bs4 import UnicodeDammit  # Most commands read no text, and needn't wait for this.

    return UnicodeDammit(data, user_encodings=["utf-8", "cp1252"]).unicode_markup or ""
