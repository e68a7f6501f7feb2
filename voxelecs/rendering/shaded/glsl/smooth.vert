// Unpacks the vertex that meshing/smooth/mesh.py defines.
ATTRIBUTE vec4 voxel_position;  // x, y, z, block
ATTRIBUTE vec4 voxel_light;     // sky, red, green, blue
ATTRIBUTE vec4 voxel_normal;    // x, y, z, shade
ATTRIBUTE vec2 voxel_others;    // the triangle's second and third block

uniform vec4 voxel_pinned_corner;  // for a mesh that moves, w is 1 and xyz is the voxel that it came from

VARYING vec3 v_point;            // in voxels, modulo GROUND_PERIOD
CENTROID VARYING vec4 v_normal;  // in the voxels' axes; w is its upward part
VARYING vec3 v_source;           // towards the sun or the moon, in the same axes
VARYING vec3 v_blocks;
CENTROID VARYING vec3 v_weights;

void main() {
    float cell = max(floor(length(p3d_ModelMatrix[0].xyz) / UNIT + 0.5), 1.0);  // above 1 in a far tile
    vec3 point = voxel_position.xyz / 256.0 - POSITION_BIAS;
    vec3 position = (p3d_ModelMatrix * vec4(point, 1.0)).xyz;
    place_vertex(vec4(point, 1.0));
    place_exactly(point * cell, position, vec3(0.0));
    vec3 corner = voxel_pinned_corner.w > 0.5 ? voxel_pinned_corner.xyz : nearest_voxel(p3d_ModelMatrix[3]);
    v_point = mod(corner, GROUND_PERIOD) + point * cell;

    // A block that a triangle names twice gets all its weight in the first place.
    float own = floor(voxel_normal.w / 64.0);
    v_blocks = vec3(voxel_position.w, voxel_others);
    v_weights = vec3(equal(v_blocks, vec3(own < 0.5 ? v_blocks.x : own < 1.5 ? v_blocks.y : v_blocks.z)));
    v_weights.yz *= (1.0 - v_weights.x) * vec2(1.0, 1.0 - v_weights.y);

    vec3 outwards = normalize(voxel_normal.xyz - 128.0 + vec3(0.0, 0.0, 0.01));
    vec3 normal = normalize(mat3(p3d_ModelMatrix) * outwards);
    vec3 up = up_at(position);
#ifdef PLANET
    v_normal = vec4(outwards, dot(normal, up));
#else
    v_normal = outwards.xyzz;
#endif
    v_source = normalize((dot(up, SUN) < 0.0 ? -SUN : SUN) * mat3(p3d_ModelMatrix));
    float closed = 1.0 - (voxel_normal.w - 64.0 * own) / 63.0;
    light_vertex(position, normal, voxel_light / 255.0, 1.0 - 0.465 * closed, 0.0, 0.0);
}
