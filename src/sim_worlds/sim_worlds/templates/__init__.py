"""The built-in world templates. Each module exports its class as `TEMPLATE`."""
