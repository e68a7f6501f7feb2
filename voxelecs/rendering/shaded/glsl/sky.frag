VARYING vec3 v_direction;

void main() {
    vec3 direction = normalize(v_direction);
    vec3 color = heavens(direction, air(direction));
    float overhead = smoothstep(0.5, 0.9, dot(direction, UP));
    if (SUBMERGED) color = mix(murk(direction), color, 0.6 * (1.0 - LIQUID_GLOW) * overhead);
    RESULT = finish(color, 1.0);
}
