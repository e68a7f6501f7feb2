// The colour of the air. The sky and the fog both take it from here, so terrain fades out with no edge.
uniform mat4 p3d_ViewMatrixInverse;

vec3 daylit_air(vec3 zenith, vec3 horizon, float low, float sun_height, float towards_sun) {
    float near_sun = max(towards_sun, 0.0);
    float twilight = 1.0 - smoothstep(0.0, 0.3, abs(sun_height - 0.02));
    // At dusk the horizon is orange under the sun and turns blue opposite it.
    horizon = mix(horizon, mix(zenith, horizon, 0.55), twilight * (0.5 - 0.5 * towards_sun));
    vec3 color = mix(zenith, horizon, low);
    near_sun *= near_sun;
    color += vec3(0.42, 0.14, -0.16) * twilight * near_sun * low;
    near_sun *= near_sun;
    near_sun *= near_sun;
    return color + vec3(0.16, 0.12, 0.05) * near_sun * near_sun * smoothstep(-0.15, 0.05, sun_height);
}

// Alpha is how much the air hides the stars.
vec4 air(vec3 direction) {
#ifdef PLANET
    // A ray is as bright as the air is thick where it comes nearest to the ground.
    vec3 start = p3d_ViewMatrixInverse[3].xyz - PLANET_CENTRE;
    vec3 nearest = start - direction * min(dot(start, direction), 0.0);
    float reach = max(length(nearest), 1e-3);
    float thickness = exp(-max(reach / PLANET_RADIUS - 1.04, 0.0) * 11.0);
    float rise = max(dot(direction, UP), 0.0);
    float sun_height = dot(nearest, SUN) / reach;
    float low = thickness * pow(1.0 - 0.999 * rise, 3.0);
    vec3 color = daylit_air(palette_at(0, sun_height), palette_at(1, sun_height), low, sun_height, dot(direction, SUN));
    // On a small planet, hills rise above most of the air. The sky must still show from them.
    float altitude = length(start) - PLANET_RADIUS - 40.0 * UNIT;
    float cover = max(smoothstep(0.0, 0.55, thickness), 1.0 - smoothstep(0.0, 0.4 * PLANET_RADIUS, altitude));
    return vec4(mix(vec3(0.004, 0.006, 0.016), color, cover), cover * smoothstep(-0.22, 0.02, sun_height));
#else
    float sun_height = dot(SUN, UP);
    float rise = dot(direction, UP);
    float low = 1.0 - (rise > 0.0 ? rise : 0.35 * rise * rise);  // the void below deepens a little too
    vec3 color = daylit_air(ZENITH, HORIZON, low * low * low, sun_height, dot(direction, SUN));
    return vec4(color, smoothstep(-0.22, 0.02, sun_height));
#endif
}

vec3 murk(vec3 direction) {
    vec3 light = min(AMBIENT + 0.5 * DIRECT, 1.0) * (0.8 + 0.3 * dot(direction, UP));
    return LIQUID_COLOR * mix(light, vec3(1.0), LIQUID_GLOW);
}

vec4 finish(vec3 color, float alpha) {
    // Half a step of noise breaks up the bands in slow gradients.
    color += (fract(dot(gl_FragCoord.xy, vec2(0.7548777, 0.5698403))) - 0.5) / 255.0;
    return vec4(LINEAR_OUTPUT ? pow(max(color, 0.0), vec3(2.2)) : color, alpha);
}
