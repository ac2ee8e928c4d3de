"""`Guard` and `Session`: the call sequence, wired to real tools and a real store."""
