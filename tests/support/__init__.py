"""What the tests share: a project folder, tools that count their calls, and real servers."""
