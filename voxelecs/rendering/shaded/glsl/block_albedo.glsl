// The colour of a block's face. terrain.vert explains the inputs.
VARYING vec4 v_tint;
VARYING vec3 v_uv;
#ifdef SEQUENCES
VARYING vec4 v_variant;
VARYING float v_mask;
#endif
#ifdef LIQUID
VARYING vec3 v_liquid;
#endif

// `blur` is a pixel's width in uv.
vec4 layer_color(float layer, vec2 uv, vec2 blur) {
    float side = side_of(layer);
    vec2 pixel = clamp(blur * side, 1e-4, 1.0);
    vec2 sharp = sharpened(uv * side, pixel);
    // Stay half a texel inside the tile, or its opposite edge bleeds in. A model's uv does not wrap.
    vec2 tile = fract(v_uv.z + 0.125) > 0.25 ? vec2(0.0) : floor(uv) * side;
    sharp = mix(clamp(sharp, tile + 0.5, tile + side - 0.5), sharp, step(1.0, pixel));
    return layer_texel(layer, sharp / side);
}

// `glow` is the face's mask, or 0.
vec4 albedo(out float glow) {
    vec2 uv = v_uv.xy;
#ifdef LIQUID
    if (v_liquid.x > 0.5) uv += 0.06 * sin(uv.yx * (TAU / 4.0) + vec2(11.0, 9.0) * WAVE_PHASE);
#endif
    vec2 blur = fwidth(uv);
    float layer = floor(v_uv.z + 0.5);
    glow = 0.0;
#ifdef SEQUENCES
    if (v_variant.w > 0.5) layer = variant_layer(floor(v_variant.w + 0.5), COLORS, v_variant.xyz);
#ifndef DEPTH_ONLY
    float mask = floor(v_mask + 0.5);
    if (mask < 0.0) mask = variant_layer(-mask, MASKS, v_variant.xyz) + 1.0;
    if (mask > 0.0) glow = layer_color(mask - 1.0, uv, blur).r;
#endif
#endif
    return layer_color(layer, uv, blur) * v_tint;
}

#ifdef CUT_OUT
VARYING float v_holes;

// In a mipmap, alpha is the share of the texels that are drawn. A fixed threshold would round that share to
// nothing or to all. So from afar the threshold varies evenly over cells of about a pixel, fixed to the face.
float alpha_threshold() {
    vec2 blur = fwidth(v_uv.xy);
    float width = max(blur.x, blur.y) + 1e-6;
    float side = v_uv.z > voxel_recent_layout.x - 0.5 ? voxel_recent_layout.y : LAYER_SIDE;
    float share = min(v_holes, 1.0) * smoothstep(1.0, 2.5, width * side);
    // The pattern repeats every 16 voxels, so that it does not depend on where the chunk begins.
    vec2 cell = floor(mod(v_uv.xy, 16.0) / min(exp2(ceil(log2(width))), 1.0));
    float even = fract(dot(cell, vec2(0.7548777, 0.5698403)) + 0.5);
    return mix(ALPHA_CUTOFF, v_tint.a * (0.02 + 0.96 * even / max(v_holes, 1.0)), share);
}
#endif
