"""Frames and sound out of video files."""
