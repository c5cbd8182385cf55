"""The bundled tasks, as the same files a user would write."""
