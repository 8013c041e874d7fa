"""Other people's weights: fetching, recording and reading them."""
