"""Every write to an index, from the user's files to what is published."""
