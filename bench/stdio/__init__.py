"""The two ends of a stdio connection, kept so small that what is timed is the proxy between them."""
