"""Bytes to views."""
