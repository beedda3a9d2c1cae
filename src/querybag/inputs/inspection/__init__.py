"""`inspect`: how some files would be read, before anything is built."""
