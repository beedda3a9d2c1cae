"""Other systems' exports. Each is a table of names, and a step that reshapes what was read."""
