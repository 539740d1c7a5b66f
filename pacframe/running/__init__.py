"""One run: its components, its access to the environment, the loop, and the certificate."""
