"""Each kind of file to a table of strings. Nothing is guessed to be a number, so ids stay whole."""
