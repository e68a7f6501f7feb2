"""What games play with: queries, bodies, the first-person controller and Bullet colliders."""
