ATTRIBUTE vec2 screen_corner;

uniform mat4 p3d_ProjectionMatrixInverse;
uniform mat4 p3d_ViewMatrixInverse;

VARYING vec3 v_direction;

void main() {
    vec4 near = p3d_ProjectionMatrixInverse * vec4(screen_corner, -1.0, 1.0);
    vec4 beyond = p3d_ProjectionMatrixInverse * vec4(screen_corner, 0.0, 1.0);
    v_direction = mat3(p3d_ViewMatrixInverse) * (beyond.xyz / beyond.w - near.xyz / near.w);
    gl_Position = vec4(screen_corner, 0.0, 1.0);
}
