"""The error for a user's mistake."""


class UserError(ValueError):
    """Bad input or a bad setting. The message names the cause; commands print it with no traceback."""
