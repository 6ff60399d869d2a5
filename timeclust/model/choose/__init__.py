"""What `auto` comes to, for k and for α."""
