"""Which clips there are, with their labels, splits and transcripts."""
