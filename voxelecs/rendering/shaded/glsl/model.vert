// A game's own model, lit as the terrain is.
ATTRIBUTE vec4 p3d_Vertex;
ATTRIBUTE vec3 p3d_Normal;
ATTRIBUTE vec4 p3d_Color;
ATTRIBUTE vec2 p3d_MultiTexCoord0;

uniform mat4 p3d_ModelMatrixInverseTranspose;
uniform mat4 p3d_TextureMatrix;
uniform struct p3d_MaterialParameters {
    vec4 diffuse;
} p3d_Material;
uniform vec4 voxel_model_light;

void main() {
    place_vertex(p3d_Vertex);
    v_tint = p3d_Color * p3d_ColorScale * p3d_Material.diffuse;
    v_uv = vec3((p3d_TextureMatrix * vec4(p3d_MultiTexCoord0, 0.0, 1.0)).xy, 0.0);
#ifndef DEPTH_ONLY
    vec3 normal = mat3(p3d_ModelMatrixInverseTranspose) * p3d_Normal;
    normal = dot(normal, normal) > 0.0 ? normalize(normal) : UP;
    light_vertex((p3d_ModelMatrix * p3d_Vertex).xyz, normal, voxel_model_light, 1.0, 0.0, 0.0);
#endif
}
