"""Where the language changes: timelines of recordings, and events from live audio."""
