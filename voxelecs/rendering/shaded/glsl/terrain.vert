// Unpacks the vertex that meshing/vertex.py defines. GLSL 1.20 has no bit operations.
ATTRIBUTE vec4 voxel_position;  // x, y, z, block
ATTRIBUTE vec4 voxel_light;     // sky, red, green, blue
ATTRIBUTE vec4 voxel_face;      // flags, shade, u, v

#ifdef EITHER_VERTEX
uniform float voxel_is_smooth;  // 1 for smooth ground, of whose vertex only the position is read here
#endif
#ifdef SEQUENCES
uniform vec4 voxel_pinned_corner;  // for a mesh that moves, w is 1 and xyz is the voxel that it came from
VARYING vec4 v_variant;  // a point in the voxel; and the face's row of sequences if it has variants, else 0
VARYING float v_mask;    // the glow mask's layer plus one; or minus the row if it has variants; or 0
#endif
#ifdef CUT_OUT
VARYING float v_holes;  // 0 if the face has none; else the layers of voxels that it stands for in a far tile
#endif
#if defined(OPAQUE) || defined(CUT_OUT)
VARYING vec4 v_top;
VARYING vec3 v_variation;
#endif
#ifdef LIQUID
VARYING vec3 v_liquid;  // 1 for a liquid and 0 for a transparent block; how much it reflects; 1 if two-sided
VARYING vec3 v_foam;    // a place in the noise, and how much foam there is
VARYING vec3 v_normal;
VARYING vec3 v_across;
VARYING vec3 v_along;
#endif

const float FOLIAGE_KIND = 2.0;
const float TRANSPARENT_KIND = 3.0;
const float LIQUID_KIND = 4.0;
const float MODEL_KIND = 5.0;

// Upright and unmirrored from outside, on every face.
vec2 tiled_uv(vec3 point, vec3 outwards) {
    if (outwards.z != 0.0) return vec2(point.x, point.y * outwards.z);
    return vec2(point.y * outwards.x - point.x * outwards.y, point.z);
}

// It repeats every 16 voxels, so chunks agree at their borders wherever the origin is.
vec3 wind(vec3 point) {
    vec3 phase = point * (TAU / 16.0);
    float gust = sin(phase.x + phase.y + 13.0 * WAVE_PHASE);
    float flutter = sin(3.0 * phase.x - 2.0 * phase.y + 2.0 * phase.z + 29.0 * WAVE_PHASE);
    return vec3(gust + 0.4 * flutter, 0.5 * gust - 0.5 * flutter, 0.0) * 0.04;
}

#ifdef SEQUENCES
// Returns the layer of the face's current frame, or else `layer`. `inside` is in voxels from the node's corner.
float play(float row, float layer, vec3 inside) {
    bool has_variants;
    float frame = current_layer(row, COLORS, has_variants);
    if (has_variants) v_variant.w = row;
    float mask = current_layer(row, MASKS, has_variants);
    v_mask = has_variants ? -row : mask + 1.0;
    vec3 voxel = voxel_pinned_corner.w > 0.5 ? voxel_pinned_corner.xyz : nearest_voxel(p3d_ModelMatrix[3]);
    v_variant.xyz = mod(voxel, VARIANT_PERIOD) + inside;
    return frame < 0.0 ? layer : frame;
}
#endif

void main() {
#ifdef EITHER_VERTEX
    if (voxel_is_smooth > 0.5) {
        place_vertex(vec4(voxel_position.xyz / 256.0 - POSITION_BIAS, 1.0));
        v_tint = vec4(1.0);
        v_uv = vec3(0.0);  // the first layer is white
        v_holes = 0.0;
#ifdef SEQUENCES
        v_variant = vec4(0.0);
#endif
        return;
    }
#endif
    float face = mod(voxel_face.x, 8.0);
    vec4 flags = mod(floor(voxel_face.x / vec4(8.0, 16.0, 32.0, 64.0)), 2.0);  // high u, high v, sway, wave
    bool is_model = voxel_face.x > 127.5;
    vec4 shade = mod(floor(voxel_face.y / vec4(1.0, 4.0, 16.0, 64.0)), 4.0);
    vec3 outwards = shade.yzw - 1.0;
    vec4 look = floor(block_texel(voxel_position.w, 2.0 * face + 1.0) * 255.0 + 0.5);
    float cell = max(floor(length(p3d_ModelMatrix[0].xyz) / UNIT + 0.5), 1.0);  // above 1 in a far tile

    vec3 point = voxel_position.xyz / 256.0;
    vec3 position = (p3d_ModelMatrix * vec4(point, 1.0)).xyz;
    vec2 high = 2.0 * flags.xy - 1.0;
    vec3 corner = face < 1.5 ? vec3(0.0, high) : face < 3.5 ? vec3(high.x, 0.0, high.y) : vec3(high, 0.0);

    v_tint = block_texel(voxel_position.w, 2.0 * face) * p3d_ColorScale;
    vec3 facing = outwards;
#ifdef LIQUID
    // A stream's side on smooth ground has the normal of a top, but its picture is laid as on a side.
    if (face < 3.5 && outwards.z == 1.0 && outwards.xy == vec2(0.0)) {
        facing = face < 1.5 ? vec3(1.0 - 2.0 * face, 0.0, 0.0) : vec3(0.0, 5.0 - 2.0 * face, 0.0);
    }
#endif
    // Starting just inside the quad keeps rounding from showing the texture's opposite edge.
    v_uv.xy = is_model ? voxel_face.zw / 240.0 : tiled_uv(point * cell - corner / 1024.0, facing);
#if defined(OPAQUE) && defined(EXACT)
    // A smooth block's quad, such as a cut-away cap, has its picture laid as on the ground.
    float span = picture_span(look.w);
    if (span > 1.5) v_uv.xy = (v_uv.xy + tiled_uv(mod(nearest_voxel(p3d_ModelMatrix[3]), span), outwards)) / span;
#endif
    float layer = look.x + 256.0 * look.y;
    float glow = look.z / 255.0;
#ifdef SEQUENCES
    v_variant = vec4(0.0);
    v_mask = 0.0;
    float code = face_code(voxel_position.w, face);
    float row = mod(code, CUT_OUT_CODE);
    if (code >= MASKED_CODE) glow = 0.0;
    vec3 inside = point * cell - (corner + outwards) / 512.0;
#ifdef MOVED_PLANTS
    // On smooth ground a plant spans two voxels. All of it takes the variant of the one that holds its middle.
    if (is_model && outwards.z == 0.0 && face == 4.0) inside.z += (0.499 - v_uv.y) * cell;
#endif
    if (row > 0.0) layer = play(row, layer, inside);
#endif
    v_uv.z = layer + (is_model ? 0.25 : 0.0);

    float pixel = distance(position, eye()) * PIXEL_ANGLE / (UNIT * cell);  // its width here, in cells
#ifdef OPAQUE
    // Where a corner lies on a longer quad's edge, rounding opens pinholes. Overlap closes them.
    vec3 overlap = corner * (0.06 * pixel + 0.0001);
    point += overlap;
#endif
#ifdef CUT_OUT
    // Simplified foliage stands still, so the wind dies down before it, and no crack opens where it begins.
    float calm = 0.0;
#ifndef DEPTH_ONLY
    if (!ORTHOGRAPHIC) calm = smoothstep(0.75, 1.0, distance(position, eye()) * PER_DETAIL_END);
#endif
    point += wind(point) * (cell < 1.5 ? flags.z * (1.0 - calm) : 0.0);
    // Two-sided faces can lie back to back, or against a model. Each is moved back a little, against
    // z-fighting.
    if (!is_model) point -= outwards * (0.05 * pixel + 0.001);
    v_holes = v_tint.a > ALPHA_CUTOFF ? cell * mod(floor(face_code(voxel_position.w, face) / CUT_OUT_CODE), 2.0) : 0.0;
    // Where foliage may lose its far side, the near side covers about as much as both did.
    float one_sided = calm * smoothstep(0.75, 1.0, pixel * FOLIAGE_PIXELS);
    if (cell < 1.5 && !is_model) v_holes *= 1.0 + 0.18 * one_sided;
#endif
#if defined(BLENDED) || defined(LIQUID)
    if (flags.z > 0.5 && cell < 1.5) point += wind(point);
#endif
#ifdef LIQUID
    // Transparent blocks come here too, where they share a Geom with a liquid.
    float liquid = look.w == TRANSPARENT_KIND || look.w == MODEL_KIND ? 0.0 : 1.0;
    v_liquid = liquid * vec3(1.0, 1.0 - smoothstep(0.0, 0.6, look.z / 255.0), 1.0);
#ifndef PLANET
    // Only the surface is seen from inside. A wall would tint the view twice, and hide the glass behind it.
    if (face != 4.0) v_liquid.z = 0.0;
#endif
    vec2 velocity = is_model ? vec2(0.0) : voxel_face.zw - 256.0 * step(127.5, voxel_face.zw);
    v_uv.xy -= mod(velocity * (FLOW_SECONDS / 64.0), 16.0);
    // The noise repeats with the texture's offset, and is drawn out into streaks down a fall.
    v_foam = vec3(v_uv.xy * (face < 3.5 ? vec2(6.0, 1.0) : vec2(3.0)) / 16.0, min(length(velocity) / 120.0, 1.0));
    point += corner * (0.015 * pixel * liquid);  // less, since an overlap blends twice
    point.z += flags.w * 0.02 * (sin(14.0 * WAVE_PHASE) - 1.0) / cell;
    v_normal = normalize(mat3(p3d_ModelMatrix) * outwards);
    v_across = normalize(mat3(p3d_ModelMatrix) * (face < 1.5 ? vec3(0.0, 1.0, 0.0) : vec3(1.0, 0.0, 0.0)));
    v_along = cross(v_normal, v_across);
#endif
    place_vertex(vec4(point, 1.0));
#if defined(OPAQUE) && defined(EXACT)
    place_exactly(voxel_position.xyz / 256.0 * cell, position, overlap);
#endif

#ifdef DEPTH_ONLY
    if (look.w == TRANSPARENT_KIND || look.w == LIQUID_KIND) gl_Position = vec4(2.0, 2.0, 2.0, 1.0);
    if (mod(look.w, SPAN_CODE) < FOLIAGE_KIND) {  // an opaque block ignores its texture's alpha
        v_tint.a = 1e4;
        v_holes = 0.0;
    }
#else
    float thin = look.w == FOLIAGE_KIND ? 0.5 : 0.0;
    // An upright picture with the top's texture is a plant, and is lit like the ground that it stands on.
    if (is_model && outwards.z == 0.0 && face > 3.5) outwards = vec3(0.0, 0.0, 1.0);
    vec3 normal = normalize(mat3(p3d_ModelMatrix) * outwards);
#if defined(LIQUID) && defined(PLANET)
    // A planet's sea is made of steps. Shaded as one smooth ball, it shows no rings.
    if (liquid > 0.5) normal = v_normal = normalize(position - PLANET_CENTRE + 0.01 * UNIT * normal);
#endif
    // From afar a hillside's steps are a few pixels each. Full contrast between them would make stripes.
    float afar = smoothstep(15.0, 170.0, pixel * cell / PIXEL_ANGLE);
#if defined(OPAQUE) || defined(CUT_OUT)
    vec4 top = block_texel(voxel_position.w, 12.0);
    v_top = vec4(top.rgb * p3d_ColorScale.rgb, top.a > 0.0 && !is_model ? (cell < 1.5 ? 0.7 * afar : 0.85) : 0.0);
#if defined(OPAQUE) && !defined(PLANET)
    normal = normalize(normal + UP * (0.75 * v_top.a));
#endif
    v_variation = vec3(dot(TO_NOISE_U, vec4(position, 1.0)), dot(TO_NOISE_V, vec4(position, 1.0)), top.a);
#endif
    float occlusion = 1.0 - (3.0 - shade.x) * mix(0.155, 0.07, afar);
    light_vertex(position, normal, voxel_light / 255.0, occlusion, glow, thin);
#endif
}
