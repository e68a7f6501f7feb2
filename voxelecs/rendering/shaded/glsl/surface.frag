// One of OPAQUE, CUT_OUT, BLENDED, LIQUID, MODEL and SMOOTH is defined. light.glsl explains the inputs.

#ifdef CLIP_FRAGMENT
// A core profile has no clip planes. Panda3D's p3d_ClipPlane is not updated when a plane or the camera moves,
// so it serves only to tell whether a model has a plane at all.
uniform vec4 voxel_clip_planes[MAX_PLANES];
uniform vec4 p3d_ClipPlane[1];
VARYING vec3 v_place;

void clip() {
#ifdef MODEL
    if (p3d_ClipPlane[0] == vec4(0.0)) return;
#endif
    for (int i = 0; i < MAX_PLANES; i++) {
        if (dot(voxel_clip_planes[i], vec4(v_place, 1.0)) < 0.0) discard;
    }
}
#else
void clip() {}
#endif

#ifdef DEPTH_ONLY
void main() {
    float glow;
#ifdef CUT_OUT
    if (albedo(glow).a < alpha_threshold()) discard;
#else
    if (albedo(glow).a < 0.5) discard;
#endif
    clip();
    RESULT = vec4(1.0);
}
#else
VARYING vec4 v_ray;
CENTROID VARYING vec4 v_ambient;
CENTROID VARYING vec3 v_direct;
CENTROID VARYING vec4 v_lamps;

#ifdef SHADOWS
uniform struct p3d_LightSourceParameters {
    sampler2DShadow shadowMap;
    mat4 shadowViewMatrix;
} p3d_LightSource[1];
VARYING vec3 v_shadow;

float unshadowed() {
    vec3 step_a = vec3(0.7, 0.3, 0.0) * SHADOW_TEXEL;
    vec3 step_b = vec3(-0.3, 0.7, 0.0) * SHADOW_TEXEL;
    float lit = sample_shadow(p3d_LightSource[0].shadowMap, v_shadow + step_a)
        + sample_shadow(p3d_LightSource[0].shadowMap, v_shadow - step_a)
        + sample_shadow(p3d_LightSource[0].shadowMap, v_shadow + step_b)
        + sample_shadow(p3d_LightSource[0].shadowMap, v_shadow - step_b);
    vec3 edge = abs(v_shadow - 0.5);
    return mix(lit / 4.0, 1.0, smoothstep(0.4, 0.5, max(max(edge.x, edge.y), edge.z)));
}
#else
float unshadowed() {
    return 1.0;
}
#endif

#if defined(OPAQUE) || defined(CUT_OUT)
VARYING vec4 v_top;        // the colour of the block's top, and how much of it to show
VARYING vec3 v_variation;  // a place in the noise, and its strength

vec3 varied(vec3 color) {
    vec2 noise = (sample_2d(voxel_noise, v_variation.xy).gb - 0.5) * v_variation.z;
    return mix(color, v_top.rgb, v_top.a) * (1.0 + 0.36 * noise.x + vec3(0.42, 0.06, -0.2) * noise.y);
}
#endif

#ifdef LIQUID
VARYING vec3 v_foam;
VARYING vec3 v_normal;
VARYING vec3 v_across;
VARYING vec3 v_along;

// `waves` is how many crests fit into 16 voxels each way. A wave too fine for the pixels is left out.
vec2 ripple(vec2 waves, float speed, float blur) {
    float phase = dot(v_uv.xy, waves) * (TAU / 16.0) + speed * WAVE_PHASE;
    return normalize(waves) * cos(phase) * max(1.0 - blur * length(waves) * 0.16, 0.0);
}

vec4 reflecting(vec4 color, vec3 direction, float range, float sunlit) {
    float blur = length(fwidth(v_uv.xy));
    vec2 slope = ripple(vec2(3.0, 1.0), 13.0, blur) + ripple(vec2(-2.0, 5.0), 17.0, blur)
        + ripple(vec2(7.0, -4.0), 22.0, blur) + ripple(vec2(-9.0, -8.0), 27.0, blur)
        + ripple(vec2(5.0, 17.0), 31.0, blur) + ripple(vec2(23.0, -6.0), 37.0, blur);
    vec3 normal = normalize(v_normal + 0.02 * (slope.x * v_across + slope.y * v_along));
    float grazing = 1.0 - abs(dot(normal, direction));
    color.a = mix(color.a, 1.0, max(grazing * grazing * grazing, 0.8 * smoothstep(40.0, 500.0, range / UNIT)));
    if (!gl_FrontFacing) return color;
    vec3 mirrored = reflect(direction, normal);
    float glint = pow(max(abs(dot(mirrored, SUN)), 1e-4), 260.0);
    vec3 sky = air(mirrored).rgb;
#ifndef PLANET
    // Far off, ripples too fine to draw would scatter the clouds' image.
    sky = mix(clouded(sky, mirrored, dot(mirrored, UP)), sky, smoothstep(0.1, 1.2, blur));
#endif
    color.rgb = mix(color.rgb, sky, (0.07 + 0.7 * pow(max(grazing, 1e-4), 4.0)) * v_ray.w);
    return color + vec4(DIRECT * 1.8, 0.3) * glint * sunlit * v_ray.w;
}
#endif

vec3 fogged(vec3 color, vec3 direction, float range) {
    float share = FOG_END > 0.0 ? range / FOG_END : 0.0;
    bool is_hazy = FOG_START < 0.0;
    float edge = smoothstep(is_hazy || FOG_END == 0.0 ? 0.7 : FOG_START / FOG_END, 1.0, share);
    if (SUBMERGED) {
        float depth = min(range / LIQUID_VISIBILITY, 1.0);
        color *= 0.6 + 0.75 * LIQUID_COLOR;
        float far = max(depth * (2.0 - depth), edge);
        return mix(color, murk(direction) * mix(v_ray.w, 1.0, max(far * far, LIQUID_GLOW)), far);
    }
    // Haze is lit by the sky, so caves have none.
    float haze = 0.42 * min(share, 1.0) * share;
#ifdef PLANET
    haze *= 0.5;
#else
    if (share > 0.0) haze = max(haze, 0.62 * (1.0 - exp(-range / (1900.0 * UNIT))));
#endif
    if (!is_hazy) haze = 0.0;
    vec4 sky = air(direction);
#ifndef SHORT
    // At the very edge even the clouds must show, or a mountain lost in fog would cut a hole in them.
    if (share > FOG_EDGE) sky.rgb = mix(sky.rgb, heavens(direction, sky), smoothstep(0.86, 1.0, share));
#endif
    return mix(color, mix(sky.rgb, BACKDROP.rgb, BACKDROP.a), mix(min(haze * v_ray.w, 1.0), 1.0, edge));
}

void main() {
    float glow;
    vec4 color = albedo(glow);
#if defined(OPAQUE)
    color = vec4(varied(color.rgb), 1.0);
#elif defined(CUT_OUT)
    if (color.a < alpha_threshold()) discard;
    color = vec4(varied(color.rgb), 1.0);
#elif defined(MODEL)
    if (color.a < 0.01) discard;
#elif defined(LIQUID)
    float foam = smoothstep(0.45, 0.75, sample_2d(voxel_noise, v_foam.xy).g) * v_foam.z * v_foam.z * v_liquid.y;
    color.rgb += 0.42 * foam * max(color.r, max(color.g, color.b)) * (1.5 - color.rgb);
#endif
    float sunlit = unshadowed();
#ifdef SMOOTH
    sunlit *= sun_share(max(facing_source, 0.0));
#endif
    vec3 light = v_ambient.rgb + v_direct * sunlit;
    light += v_lamps.rgb * max(1.0 - light, 0.0);  // lamps add less where daylight is already bright
    color.rgb *= mix(light * v_ambient.w, vec3(1.05), max(v_lamps.w, glow));

    float range = length(v_ray.xyz);
    vec3 direction = ORTHOGRAPHIC ? -normalize(p3d_ViewMatrixInverse[2].xyz) : v_ray.xyz / range;
#ifdef LIQUID
    color = mix(color, reflecting(color, direction, range, sunlit), v_liquid.y * (1.0 - glow));
    if (v_liquid.z < 0.5 && !gl_FrontFacing) color.a = 0.0;
#endif
    RESULT = finish(fogged(color.rgb, direction, range), min(color.a, 1.0));
    clip();  // last, since derivatives are undefined next to a discarded fragment
}
#endif
