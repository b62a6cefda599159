"""One module for each format of CSI file."""
