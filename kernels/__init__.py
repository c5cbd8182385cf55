"""All compiled code: arrays in, arrays out. Imports nothing else from fashionsim."""
