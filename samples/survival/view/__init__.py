"""Input, the GUI and the nodes. All of it reads the rules' components, and none of it is saved."""
