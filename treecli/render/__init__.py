"""Explanations as terminal text, pictures, pages, queries and programs."""
