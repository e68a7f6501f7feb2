// The colour of smooth ground. smooth.vert explains the inputs.
//
// Noise decides which block wins a pixel, and whether that shows its top or its side. So most pixels have one
// picture, and only those on a border have two. Each is projected along the axes that the ground faces.
VARYING vec3 v_point;
CENTROID VARYING vec4 v_normal;
VARYING vec3 v_source;
VARYING vec3 v_blocks;
CENTROID VARYING vec3 v_weights;

uniform vec4 p3d_ColorScale;
uniform sampler2D voxel_ground_noise;

const float NOISE_SIDE = 256.0;
const float FINE_TEXELS = 16.0;  // of the fine noise in a voxel, as in the stock pictures

// For the projections along x, y and z: the place in voxels, a pixel's width there, and the share.
vec2 uv_x, uv_y, uv_z, blur_x, blur_y, blur_z;
vec3 shares, signs;
float facing_source;  // the cosine between the ground's rough normal and the way to the sun or the moon

void project(vec3 normal) {
    // Next to a cube, a triangle can turn far from its vertices' normals. Their projection would streak on it.
    vec3 right = dFdx(v_point);
    vec3 up = dFdy(v_point);
    vec3 own = cross(right, up);
    float agreement = dot(own, normal);
    if (agreement * agreement < 0.5 * dot(own, own)) normal = normalize(agreement < 0.0 ? -own : own);

    // Upright and unmirrored from outside, as on a cube.
    signs = 2.0 * step(0.0, normal) - 1.0;
    uv_x = vec2(v_point.y * signs.x, v_point.z);
    uv_y = vec2(-v_point.x * signs.y, v_point.z);
    uv_z = vec2(v_point.x, v_point.y * signs.z);
    vec3 blur = abs(right) + abs(up);
    blur_x = blur.yz;
    blur_y = blur.xz;
    blur_z = blur.xy;
    // Two projections overlap only in a narrow band, since there each blurs the other.
    shares = abs(normal) * vec3(1.0, 1.0, 1.2);
    shares = max(shares - 0.86 * max(shares.x, max(shares.y, shares.z)), 0.0);
    shares /= shares.x + shares.y + shares.z;
}

// Adds one projection's noise: fine, with texels as sharp as a picture's, and broad, of one texel a voxel.
// Returns the tilt of the ground along the projection's u and v.
vec2 add_noise(vec2 uv, vec2 blur, float share, inout vec4 fine, inout vec4 broad) {
    vec2 place = sharpened(uv * FINE_TEXELS, clamp(blur * FINE_TEXELS, 1e-4, 1.0)) / NOISE_SIDE;
    vec4 small = vec4(0.0);
    vec4 large = vec4(0.0);
    if (share > 0.0) {
        small = share * (sample_2d(voxel_ground_noise, place) - 0.5);
        large = share * (sample_2d(voxel_ground_noise, uv / GROUND_PERIOD) - 0.5);
    }
    fine += small;
    broad += large;
    // Up close the broad facets would be only blurred stains.
    return 0.6 * small.xy + large.xy * mix(0.4, 1.2, smoothstep(0.03, 0.3, blur.x + blur.y));
}

vec4 projected(float layer, float span, vec2 shift) {
    vec4 color = vec4(0.0);
    if (shares.x > 0.0) color += shares.x * repeated_color(layer, uv_x / span + shift, blur_x / span);
    if (shares.y > 0.0) color += shares.y * repeated_color(layer, uv_y / span + shift, blur_y / span);
    if (shares.z > 0.0) color += shares.z * repeated_color(layer, uv_z / span + shift, blur_z / span);
    return color;
}

#ifdef SEQUENCES
// The layer of a sequence's current frame, or of the variant for this repeat of the picture; or -1.
float playing_layer(float row, float start, float span) {
    bool has_variants;
    float layer = current_layer(row, start, has_variants);
    if (!has_variants) return layer;
    vec3 axis = step(max(shares.yzx, shares.zxy), shares);
    return variant_layer(row, start, mod(v_point, GROUND_PERIOD) / span * (1.0 - axis));
}
#endif

// One face of one block. Alpha is its glow.
vec4 face_color(float block, float face, vec2 shift) {
    vec4 tint = block_texel(block, 2.0 * face);
    vec4 look = floor(block_texel(block, 2.0 * face + 1.0) * 255.0 + 0.5);
    float span = max(picture_span(look.w), 1.0);
    float layer = look.x + 256.0 * look.y;
    float glow = look.z / 255.0;
#ifdef SEQUENCES
    float code = face_code(block, face);
    float row = mod(code, CUT_OUT_CODE);
    if (code >= MASKED_CODE) glow = 0.0;
    if (row > 0.0) {
        shift = vec2(0.0);
        float frame = playing_layer(row, COLORS, span);
        float mask = playing_layer(row, MASKS, span);
        if (frame >= 0.0) layer = frame;
        if (mask >= 0.0) glow = projected(mask, span, shift).r;
    }
#endif
    return vec4(projected(layer, span, shift).rgb * tint.rgb, glow);
}

// How far the noise favours a block. It goes by the id, so that neighbouring triangles agree.
float favour(float block, vec4 noise) {
    return dot(fract(block * vec4(0.8567, 0.7339, 0.6287, 0.5386) + vec4(0.0, 0.5, 0.25, 0.75)) - 0.5, noise);
}

// The value at one pixel of the 2 x 2 that derivatives are taken over. A picture whose place jumped between
// those would be drawn from its smallest mipmap there.
float shared_by_four(float value) {
    vec2 odd = mod(floor(gl_FragCoord.xy), 2.0);
    value -= dFdx(value) * dFdx(odd.x) * odd.x;
    return value - dFdy(value) * dFdy(odd.y) * odd.y;
}

vec4 albedo(out float glow) {
    vec3 normal = normalize(v_normal.xyz);
    project(normal);
    vec4 fine = vec4(0.0);
    vec4 broad = vec4(0.0);
    vec3 tilt = vec3(0.0);
    tilt.yz += add_noise(uv_x, blur_x, shares.x, fine, broad) * vec2(signs.x, 1.0);
    tilt.xz += add_noise(uv_y, blur_y, shares.y, fine, broad) * vec2(-signs.y, 1.0);
    tilt.xy += add_noise(uv_z, blur_z, shares.z, fine, broad) * vec2(1.0, signs.z);
    // From afar the fine noise has been averaged away, and the broad one roughens the borders instead.
    float pixel = length(vec3(blur_z, blur_x.y));
    float afar = smoothstep(0.1, 1.5, pixel);
    vec4 rough = fine + afar * broad;

    // A block of no weight never wins, so no border follows a triangle's edge.
    vec3 blocks = floor(v_blocks + 0.5);
    vec3 favours = vec3(favour(blocks.x, rough), favour(blocks.y, rough), favour(blocks.z, rough));
    vec3 scores = max(v_weights, 0.0) * exp2(9.0 * favours);
    if (scores.z > scores.y) { scores = scores.xzy; blocks = blocks.xzy; }
    if (scores.y > scores.x) { scores = scores.yxz; blocks = blocks.yxz; }
    if (scores.z > scores.y) { scores = scores.xzy; blocks = blocks.xzy; }
    // A lead runs from 0 on a border to 1 where the other side of it no longer shows.
    float block_lead = (scores.x - scores.y) / (scores.x + scores.y) / min(0.08 + 1.5 * pixel, 0.9);

    float flatness = abs(v_normal.w) - FLAT_RISE + 0.3 * fine.z + (0.16 + 0.14 * afar) * broad.z;
    float face_lead = abs(flatness) / min(0.012 + 0.12 * pixel, 0.06);
    float side = abs(normal.x) > abs(normal.y) ? step(normal.x, 0.0) : 2.0 + step(normal.y, 0.0);
    vec2 faces = vec2(4.0 + step(v_normal.w, 0.0), side);
    if (flatness < 0.0) faces = faces.yx;

    // The pictures of blocks with variation are shifted in ragged patches, which hides their repeats.
    vec2 shift = floor(shared_by_four(9.0 * broad.w + 0.3 * fine.w)) * vec2(7.0, 5.0) / 16.0;

    // A loop, since software drivers run both sides of a branch but do leave a loop early.
    float lead = min(min(block_lead, face_lead), 1.0);
    vec2 shown = vec2(blocks.x, faces.x);
    float share = 0.5 + 0.5 * lead;
    vec4 color = vec4(0.0);
    float variation = 0.0;
    for (float left = 1.0; left > 0.001; left -= share) {
        share = min(share, left);
        float own = block_texel(shown.x, 12.0).a;
        color += share * face_color(shown.x, shown.y, own > 0.0 ? shift : vec2(0.0));
        variation += share * own;
        shown = block_lead < face_lead ? vec2(blocks.y, faces.x) : vec2(blocks.x, faces.y);
    }
    glow = color.a;

    // Variation also makes the ground rough, and cliffs more so.
    float steep = 1.0 - smoothstep(-0.05, 0.28, flatness);
    tilt *= variation * (0.4 + 1.15 * steep);
    facing_source = dot(normalize(normal + tilt), normalize(v_source));
    float saturation = 1.0 - min(color.r, min(color.g, color.b)) / max(max(color.r, max(color.g, color.b)), 0.01);
    vec3 hue = vec3(0.42, 0.06, -0.2) * (0.25 + 1.4 * saturation) * broad.w;
    color.rgb *= 1.0 + 0.3 * tilt.z + variation * (0.2 * broad.z + 0.1 * fine.w + hue);
    return vec4(color.rgb * p3d_ColorScale.rgb, 1.0);
}
