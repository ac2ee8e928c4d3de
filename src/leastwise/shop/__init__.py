"""A small shop to try Leastwise on: twelve orders, four customers, five tools and a policy."""

from pathlib import Path

POLICY = Path(__file__).with_name("leastwise.yaml")
