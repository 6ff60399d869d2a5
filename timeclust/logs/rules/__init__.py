"""What a logged address, URL or agent means. One set of rules serves every format."""
