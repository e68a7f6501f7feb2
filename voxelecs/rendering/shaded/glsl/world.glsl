// The surroundings, as uniforms.py writes them. Vectors and lengths are the scene's; colours are sRGB.
uniform vec4 voxel_world[25];
uniform vec4 voxel_extras[5];

#define WAVE_PHASE     voxel_world[0].x  // 0 to 2 pi in a minute
#define CLOUD_PHASE    voxel_world[0].y  // 0 to 1
#define PIXEL_ANGLE    voxel_world[0].z
#define LINEAR_OUTPUT  (voxel_world[0].w > 0.5)
#define LAYER_SIDE     voxel_world[1].x
#define TABLE_ROWS     voxel_world[1].y
#define SHADOW_TEXEL   voxel_world[1].z  // as a share of the map
#define SHADOW_REACH   voxel_world[1].w  // in voxels
#define SUN            voxel_world[2].xyz
#define UNIT           voxel_world[2].w  // the length of a voxel
#define UP             voxel_world[3].xyz
#define FOG_END        voxel_world[3].w  // 0 for no fog
#define ZENITH         voxel_world[4].rgb
#define CLOUD_COVER    voxel_world[4].w
#define HORIZON        voxel_world[5].rgb
#define CAVE_LIGHT     voxel_world[5].w
#define DIRECT         voxel_world[6].rgb
#define ORTHOGRAPHIC   (voxel_world[6].w > 0.5)
#define AMBIENT        voxel_world[7].rgb
#define BACKDROP       voxel_world[8]    // alpha is 1 where no sky is drawn
#define LIQUID_COLOR   voxel_world[9].rgb
#define SUBMERGED      (voxel_world[9].w > 0.5)
#define PLANET_CENTRE  voxel_world[10].xyz
#define PLANET_RADIUS  voxel_world[10].w
#define TO_NOISE_U     voxel_world[11]   // where a point lies in the noise that varies the ground's colour
#define TO_NOISE_V     voxel_world[12]
#define MOONLIGHT      voxel_world[15].rgb

#define CYCLE_SHARE       voxel_extras[0].x  // 0 to 1, while every animation loops a whole number of times
#define FLOW_SECONDS      voxel_extras[0].y
#define SEQUENCE_ROWS     voxel_extras[0].z
#define FOG_START         voxel_extras[1].x  // negative for a haze that thickens near the end
#define LIQUID_VISIBILITY voxel_extras[1].y
#define LIQUID_GLOW       voxel_extras[1].z
#define PER_DETAIL_END    voxel_extras[1].w  // 1 over the distance at which chunks may be simplified
#define TO_VOXEL_X        voxel_extras[2]    // where a point lies in the world, modulo VARIANT_PERIOD
#define TO_VOXEL_Y        voxel_extras[3]
#define TO_VOXEL_Z        voxel_extras[4]

const float TAU = 6.2831853;

// The voxel corner that is nearest to a point in the scene, modulo VARIANT_PERIOD.
vec3 nearest_voxel(vec4 point) {
    return floor(vec3(dot(TO_VOXEL_X, point), dot(TO_VOXEL_Y, point), dot(TO_VOXEL_Z, point)) + 0.5);
}

// How much of the sun's light a surface gets, by the cosine between its normal and the way to the sun.
float sun_share(float facing) {
    return 1.9 * facing / (0.9 + facing);
}

// On a planet every place has its own time of day, so the palettes are blended here, as in Sky.palette.
// `row` is 0 zenith, 1 horizon, 2 direct, 3 ambient.
vec3 palette_at(int row, float sun_height) {
    vec3 dark = mix(voxel_world[13 + row].rgb, voxel_world[17 + row].rgb, smoothstep(NIGHT_TO_DUSK, sun_height));
    return mix(dark, voxel_world[21 + row].rgb, smoothstep(DUSK_TO_DAY, sun_height));
}
