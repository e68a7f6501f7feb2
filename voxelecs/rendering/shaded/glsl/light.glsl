// Lights a vertex of the terrain or of a game's model, and hands surface.frag what it needs.
uniform mat4 p3d_ModelViewProjectionMatrix;
uniform mat4 p3d_ModelMatrix;
uniform mat4 p3d_ViewMatrix;
uniform mat4 p3d_ViewMatrixInverse;
uniform vec4 p3d_ColorScale;

VARYING vec4 v_tint;
VARYING vec3 v_uv;       // z is the layer
VARYING vec4 v_ray;      // from the eye; w is how much of the sky's light arrives
CENTROID VARYING vec4 v_ambient;  // w is the ambient occlusion
CENTROID VARYING vec3 v_direct;
CENTROID VARYING vec4 v_lamps;    // w is the block's own glow

#ifdef SHADOWS
uniform struct p3d_LightSourceParameters {
    sampler2DShadow shadowMap;
    mat4 shadowViewMatrix;
} p3d_LightSource[1];
VARYING vec3 v_shadow;
#endif

#ifdef CLIP_VERTEX
uniform mat4 p3d_ModelViewMatrix;
#endif
#ifdef CLIP_FRAGMENT
VARYING vec3 v_place;  // in the scene
#endif

// Sets the vertex's position, for the picture and for the game's clip planes.
void place_vertex(vec4 point) {
    gl_Position = p3d_ModelViewProjectionMatrix * point;
#ifdef CLIP_VERTEX
    gl_ClipVertex = p3d_ModelViewMatrix * point;
#endif
#ifdef CLIP_FRAGMENT
    v_place = (p3d_ModelMatrix * point).xyz;
#endif
}

vec3 eye() {
    return p3d_ViewMatrixInverse[3].xyz;
}

#ifdef EXACT
uniform mat4 p3d_ProjectionMatrix;

// Each node's matrix is rounded differently, so a vertex that two nodes share would land in two places and
// open pinholes in smooth ground. Its place among the voxels is exact, and is projected here by matrices that
// all nodes share. `inside` is in voxels from the node's corner, `position` is what the node's matrix makes of
// it, and `nudge` is added in the node's own units.
void place_exactly(vec3 inside, vec3 position, vec3 nudge) {
    vec3 voxel = nearest_voxel(p3d_ModelMatrix[3]) + inside - vec3(TO_VOXEL_X.w, TO_VOXEL_Y.w, TO_VOXEL_Z.w);
    vec3 exact = mat3(TO_VOXEL_X.xyz, TO_VOXEL_Y.xyz, TO_VOXEL_Z.xyz) * voxel * (UNIT * UNIT);
    // They differ for a mesh that moves, and for a world that is stretched or has moved since the tick.
    if (distance(exact, position) < 0.001 * UNIT + 2e-6 * (length(position) + length(eye()))) {
        vec3 ray = exact - eye() + mat3(p3d_ModelMatrix) * nudge;
        gl_Position = p3d_ProjectionMatrix * vec4(mat3(p3d_ViewMatrix) * ray, 1.0);
    }
}
#endif

vec3 up_at(vec3 position) {
#ifdef PLANET
    return normalize(position - PLANET_CENTRE);
#else
    return UP;
#endif
}

// `levels` is sky, red, green and blue light from 0 to 1. Light passes through what is `thin`.
void light_vertex(vec3 position, vec3 normal, vec4 levels, float occlusion, float glow, float thin) {
    vec3 up = up_at(position);
    float height = dot(up, SUN);
#ifdef PLANET
    vec3 ambient = palette_at(3, height);
    vec3 direct = (height < 0.0 ? MOONLIGHT : palette_at(2, height)) * min(abs(height) / DIRECT_FADE, 1.0);
    // Steps face every way on a globe. Leaning their normals outwards keeps it looking round.
    vec3 lit_normal = normalize(normal + 0.6 * up);
#else
    vec3 ambient = AMBIENT;
    vec3 direct = DIRECT;
    vec3 lit_normal = normal;
#endif
    vec3 source = height < 0.0 ? -SUN : SUN;
    float facing = dot(lit_normal, source);
    facing = mix(max(facing, 0.0), 0.45 + 0.4 * facing, thin);
    // No two sides that meet are equally bright, so shapes are visible in shade and underground too.
    float form = 0.88 + 0.12 * dot(normal, up) - 0.05 * abs(normal.x) + 0.04 * dot(normal, source);
    float sky = pow(max(levels.x, 1e-4), SKY_CURVE);

    v_ray = vec4(position - eye(), sky);
    v_ambient = vec4(max(ambient * sky, CAVE_LIGHT) * form, occlusion);
    v_direct = direct * smoothstep(0.6, 1.0, levels.x);
#ifndef SMOOTH  // which is turned to the sun pixel by pixel
    v_direct *= sun_share(facing);
#endif
    v_lamps = vec4(pow(max(levels.yzw, 1e-4), vec3(LAMP_CURVE)) * (0.35 + 0.8 * form), glow);
#ifdef SHADOWS
    // Lifting the point off its face by a texel or so keeps the face from shading itself.
    float texel = 2.0 * SHADOW_REACH * UNIT * SHADOW_TEXEL;
#ifdef SMOOTH
    // A vertex's normal is not that of its triangles, whose edges would show where the sun grazes them.
    vec3 lifted = position + (1.6 * normal + 0.8 * source) * texel + 0.12 * UNIT * normal;
#else
    vec3 lifted = position + (1.6 * normal * sign(dot(normal, source)) + 0.8 * source) * texel;
#endif
    v_shadow = (p3d_LightSource[0].shadowViewMatrix * (p3d_ViewMatrix * vec4(lifted, 1.0))).xyz;
#endif
}
