"""CSV in and out, and the schema that turns a table into arrays."""
