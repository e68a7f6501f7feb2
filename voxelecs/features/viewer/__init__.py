"""`show`: one call to see an array, a model or a box of a world."""
