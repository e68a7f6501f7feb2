"""What every kernel stands on: the compiling decorators, their cache, bit tricks and scratch memory."""
