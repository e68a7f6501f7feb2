// Reads the texture arrays that block_layers.py fills.
uniform sampler2DArray voxel_layers;
uniform sampler2DArray voxel_recent_layers;
uniform vec4 voxel_recent_layout;  // the layer with which that array starts, and its side

bool is_recent(float layer) {
#ifdef SHORT
    return false;
#else
    return layer >= voxel_recent_layout.x;
#endif
}

float side_of(float layer) {
    return is_recent(layer) ? voxel_recent_layout.y : LAYER_SIDE;
}

// Up close a texel is a sharp square whose edge is blended over one pixel; further off, mipmaps take over.
// `pixel` is a pixel's width in texels, up to 1.
vec2 sharpened(vec2 texel, vec2 pixel) {
    vec2 seam = floor(texel + 0.5);
    return seam + clamp((texel - seam) / pixel, -0.5, 0.5);
}

vec4 layer_texel(float layer, vec2 uv) {
    // Both branches get a place that was found outside them, so the derivatives that choose the mipmap are sound.
    vec3 place = vec3(uv, layer);
    if (is_recent(layer)) return sample_layer(voxel_recent_layers, place - vec3(0.0, 0.0, voxel_recent_layout.x));
    return sample_layer(voxel_layers, place);
}

// For a picture that runs on from one repeat into the next. `blur` is a pixel's width in uv.
vec4 repeated_color(float layer, vec2 uv, vec2 blur) {
    float side = side_of(layer);
    return layer_texel(layer, sharpened(uv * side, clamp(blur * side, 1e-4, 1.0)) / side);
}
