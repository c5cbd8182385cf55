"""The `Environment` contract, the registry of engines and tasks, and errors."""
