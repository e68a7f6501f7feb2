// Reads the table that block_textures.py lays out.
uniform sampler2D voxel_blocks;

// Texel `column` of a block's sixteen.
vec4 block_texel(float block, float column) {
    float row = floor(block / 128.0);
    float x = (block - row * 128.0) * 16.0 + column;
    return sample_table(voxel_blocks, vec2((x + 0.5) / 2048.0, (row + 0.5) / TABLE_ROWS));
}

// How many voxels a smooth block's picture spans, from the byte that holds its kind; 0 for any other block.
float picture_span(float kind) {
    return floor(kind / SPAN_CODE);
}

// A face's code, as sequences.py defines it.
float face_code(float block, float face) {
    vec2 codes = two_numbers(block_texel(block, 13.0 + floor(face / 2.0)));
    return mod(face, 2.0) < 0.5 ? codes.x : codes.y;
}
