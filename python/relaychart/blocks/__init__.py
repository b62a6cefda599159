"""GNU Radio blocks."""
