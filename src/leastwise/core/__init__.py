"""The part that decides. It touches no clock, file or socket: values in, values out."""
