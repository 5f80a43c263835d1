"""The HTTP and WebSocket service, and its web page. It needs the `serve` extra."""
