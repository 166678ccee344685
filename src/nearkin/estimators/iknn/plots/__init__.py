"""Pictures of an ikNN's spaces."""
