"""Sessions, threads and their stored transcripts."""
