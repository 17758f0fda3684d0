"""The things of the chain, their links, and the problems of a run."""
