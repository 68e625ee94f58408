"""Photos and answer text to vectors."""
