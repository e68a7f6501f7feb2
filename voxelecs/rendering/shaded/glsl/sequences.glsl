// Finds a face's frame or variant in the texture that sequences.py lays out. playback.py does the same.
uniform sampler2D voxel_sequences;

const float COLORS = 0.0;  // the texels at which a row's two sequences start
const float MASKS = SEQUENCE_TEXELS;

vec2 two_numbers(vec4 texel) {
    texel = floor(texel * 255.0 + 0.5);
    return texel.xz + 256.0 * texel.yw;
}

vec2 sequence_texel(float row, float column) {
    vec2 place = (vec2(column, row) + 0.5) / vec2(2.0 * SEQUENCE_TEXELS, SEQUENCE_ROWS);
    return two_numbers(sample_table(voxel_sequences, place));
}

// Exact for whole numbers, which mod() is not where a driver's division is a little off.
float remainder(float value, float divisor) {
    value -= divisor * floor(value / divisor);
    return value + (value < 0.0 ? divisor : value >= divisor ? -divisor : 0.0);
}

// The layer of an animation's current frame, or of the first variant; -1 if the sequence is empty.
float current_layer(float row, float start, out bool has_variants) {
    float count = sequence_texel(row, start).x;
    float loops = dot(sequence_texel(row, start + 1.0), vec2(1.0, 65536.0));
    has_variants = count > 1.0 && loops == 0.0;
    float phase = fract(CYCLE_SHARE * loops) * 65535.0;
    float low = 0.0;
    float high = loops > 0.0 ? count - 1.0 : 0.0;
    while (low < high) {
        float middle = floor((low + high) / 2.0);
        if (phase < sequence_texel(row, start + 2.0 + middle).y) high = middle;
        else low = middle + 1.0;
    }
    return count > 0.0 ? sequence_texel(row, start + 2.0 + low).x : -1.0;
}

float scrambled(float value, float term) {
    value = remainder(value + term, VARIANT_PRIME);
    return remainder(value * value + term, VARIANT_PRIME);
}

// The layer of the variant that a voxel shows.
float variant_layer(float row, float start, vec3 point) {
    vec3 voxel = mod(floor(point), VARIANT_PERIOD);
    float value = scrambled(scrambled(scrambled(0.0, 37.0 * voxel.x + 11.0), 59.0 * voxel.y), 83.0 * voxel.z);
    value = scrambled(value, voxel.x + voxel.y + voxel.z);
    return sequence_texel(row, start + 2.0 + remainder(value, sequence_texel(row, start).x)).x;
}
