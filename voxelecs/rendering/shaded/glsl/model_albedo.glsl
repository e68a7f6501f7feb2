// The colour of a game's own model.
VARYING vec4 v_tint;
VARYING vec3 v_uv;

uniform sampler2D p3d_Texture0;
uniform vec4 p3d_TexAlphaOnly;  // white for a texture with no colour, such as a font's
uniform float voxel_srgb;       // 1 where the driver has made the texture's colour linear

vec4 albedo(out float glow) {
    glow = 0.0;
    vec4 texel = sample_2d(p3d_Texture0, v_uv.xy) + p3d_TexAlphaOnly;
    if (voxel_srgb > 0.5) {
        vec3 curve = 1.055 * pow(max(texel.rgb, 1e-6), vec3(1.0 / 2.4)) - 0.055;
        texel.rgb = mix(12.92 * texel.rgb, curve, step(0.0031308, texel.rgb));
    }
    return texel * v_tint;
}
