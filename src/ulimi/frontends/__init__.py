"""Front ends turn speech into evidence, which is cached by content and settings."""
