"""The version of the engine's rules."""

# Analyses are cached under this, so raise it with any change that can alter one.
ENGINE_VERSION = "12"
