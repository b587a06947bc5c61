"""A reader for each format. Most have `read(source)`; `transcripts` describes the clients'."""
