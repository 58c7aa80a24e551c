"""Edge lists and tables of nodes, from text files and from frames alike."""
