"""What was found, as files: HTML pages, CSV lists and TREC runs."""
