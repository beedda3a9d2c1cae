"""A catalog to vectors: installing encoders, embedding here or on a cluster, and resuming."""
