VARYING vec3 v_direction;

void main() {
    vec3 direction = normalize(v_direction);
    vec3 color = heavens(direction, air(direction));
    if (SUBMERGED) color = mix(murk(direction), color, 0.6 * smoothstep(0.5, 0.9, dot(direction, UP)));
    RESULT = finish(color, 1.0);
}
