"""The environments as Gymnasium, Stable-Baselines3 and TRL expect them. Importing this loads none of them."""
