"""Tools that the policy itself declares, with no code behind them: `sql`, `files`, `http` and `command`."""
