"""The index folder: documents, evidence, generations and atomic publishing."""
