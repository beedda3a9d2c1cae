"""querybag in front of the engine that a site already runs."""
