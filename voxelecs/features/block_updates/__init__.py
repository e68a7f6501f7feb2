"""Block updates: rules that a game gives to kinds of block, and the fixed-rate steps that run them."""
