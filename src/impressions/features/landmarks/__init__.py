"""MediaPipe's models, and the upright squares that they look at."""
