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
    MAX_SLOPE,  # in degrees
    UP,  # numbered as faces are, or UNDECIDED
    ON_GROUND,
    SUBMERGED,
    BLOCKED,  # a bit for each axis
    WAITING,
    CAN_CLIMB,
    CLIMBING,
    SOLID,
    MASS,  # infinite for a body that nothing can push
    SENSOR,
    HELD,  # whether it waits for the body that it was saved on to be loaded
    AIRBORNE,  # whether a careful body has jumped or fallen since it last stood. Only then does it bounce.
    CARRIER,  # what it stands on, or last stood on: LAND, A_BODY, or the number of a moving world, from 1
    OVER_DECK,  # during a step, the number of the moving world that it has underfoot; or 0
    CARRY,  # three columns: the velocity of its carrier, which `walk` is relative to
) = range(15, 42)
COLUMNS = CARRY + 3

UNDECIDED = -1
LAND, A_BODY = 0, -1
DEFAULT_SLOPE = 50.0  # degrees; the slopes of smooth blocks that have no density are 45
MAX_SPEED = 1024.0  # voxels a second on each axis; it bounds the work of a step
