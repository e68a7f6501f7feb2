"""The player controller. `FirstPerson` is its public face, and each other module is one of its parts."""
