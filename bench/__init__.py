"""Leastwise against its peers, interleaved in one run."""
