"""Where the transmitter was: one robust fit (`fit.py`), and a file for each kind of evidence."""
