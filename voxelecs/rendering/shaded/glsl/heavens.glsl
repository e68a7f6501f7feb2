// What is seen through the air: sun, moon, stars and clouds.
uniform sampler2D voxel_noise;

vec3 hash(vec3 cell) {
    cell = fract(cell * vec3(0.1373, 0.2917, 0.4139));
    cell += dot(cell, cell.zxy + 27.19);
    return fract(cell * (cell.yzx + cell.zxy));
}

float stars(vec3 direction) {
    vec3 cell = floor(direction * 48.0);
    vec3 chance = hash(cell);
    vec3 star = normalize(cell + 0.25 + 0.5 * chance);
    float radius = max(1.1 * PIXEL_ANGLE, 0.001);
    float brightness = hash(cell + 71.0).x;
    brightness *= brightness;
    return (1.0 - smoothstep(0.0, radius, distance(star, direction))) * brightness * brightness * 1.3;
}

float disc(vec3 direction, vec3 centre, float radius) {
    return 1.0 - smoothstep(radius - PIXEL_ANGLE, radius + PIXEL_ANGLE, distance(direction, centre));
}

vec3 sun_and_moon(vec3 direction) {
    float from_sun = distance(direction, SUN);
    float from_moon = distance(direction, -SUN);
    vec3 sun = vec3(1.0, 0.86, 0.6) * (disc(direction, SUN, 0.03) + 0.55 * exp(-from_sun * 18.0));
    float seas = sample_2d(voxel_noise, (direction + SUN).xy * 3.0 + (direction + SUN).z * 2.0).r;
    float moon = disc(direction, -SUN, 0.026) * (0.35 + 0.8 * seas) + 0.14 * exp(-from_moon * 14.0);
    return sun + vec3(0.86, 0.9, 1.0) * moon;
}

#ifndef PLANET
float cloud_density(vec2 place) {
    return 0.78 * sample_2d(voxel_noise, place + CLOUD_PHASE * vec2(2.0, 1.0)).r
        + 0.22 * sample_2d(voxel_noise, place * 3.7 + CLOUD_PHASE * vec2(11.0, 2.0)).r;
}

vec3 clouded(vec3 color, vec3 direction, float rise) {
    vec3 north = cross(UP, vec3(1.0, 0.0, 0.0));
    vec2 place = vec2(direction.x, dot(direction, north)) / (max(rise, 0.0) + 0.14) * 0.11;
    float density = cloud_density(place);
    float threshold = 0.78 - 0.55 * CLOUD_COVER;
    float cover = smoothstep(threshold, threshold + 0.13, density) * min(CLOUD_COVER * 20.0, 1.0);
    // A cloud is bright where it thins towards the sun, and grey where it is thick.
    float rim = density - cloud_density(place + vec2(SUN.x, dot(SUN, north)) * 0.008);
    float lit = clamp(0.85 + 5.0 * rim - 1.8 * (density - threshold), 0.0, 1.0);
    vec3 cloud = mix(HORIZON, AMBIENT, 0.45) * 1.06 + (DIRECT * 0.55 + AMBIENT * 0.06) * lit;
    return mix(color, cloud, 0.92 * cover * smoothstep(0.02, 0.24, rise));
}
#endif

vec3 heavens(vec3 direction, vec4 sky) {
#ifdef PLANET
    return sky.rgb + sun_and_moon(direction) + stars(direction) * (1.0 - sky.a);
#else
    float rise = dot(direction, UP);
    if (rise < -0.02) return sky.rgb;
    vec3 color = sky.rgb + sun_and_moon(direction) * smoothstep(-0.02, 0.04, rise);
    color += stars(direction) * (1.0 - sky.a) * smoothstep(0.03, 0.3, rise);
    return clouded(color, direction, rise);
#endif
}
