"""The query path over one snapshot."""
