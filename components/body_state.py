"""The columns of a body's row, which the `Body` component and the stepping kernel share."""

POSITION, PREVIOUS, VELOCITY, WALK, GRAVITY = range(0, 15, 3)  # three columns each
(
    PULL,  # gravity along the world's own down, added to GRAVITY
    WIDTH,
    HEIGHT,
    STEP_HEIGHT,
    FRICTION,
    AIR_CONTROL,
    BOUNCE,
    BUOYANCY,
    DRAG,
    CAREFUL,
    CLIMB_SPEED,
    UP,  # numbered as faces are, or UNDECIDED
    ON_GROUND,
    SUBMERGED,
    BLOCKED,  # a bit for each axis
    WAITING,
    CAN_CLIMB,
    CLIMBING,
    COLUMNS,
) = range(15, 34)

UNDECIDED = -1
MAX_SPEED = 1024.0  # voxels a second on each axis; it bounds the work of a step
