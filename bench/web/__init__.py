"""The HTTP side of a gateway: a client so small that it is not what is timed, and the servers it calls."""
