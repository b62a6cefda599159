"""Files and PDUs, whole and in order, over frames that may be lost."""
