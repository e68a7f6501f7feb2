"""Living blocks: rules that a game gives to kinds of block, and the steps that run them."""
