// The last record's last field is the buffer's last byte, and the one that is not read must not be written.
// run: global=32 in=float[96]{index} out=float[128]{-1}
// expect: out[124] == 95, out[125] == 187, out[126] == -1, out[127] == 93
kernel void fields(global const float *in, global float4 *out) {
    size_t i = get_global_id(0);
    float3 point = vload3(i, in);
    out[i].xyw = (float3)(point.z, point.x + point.y, point.x);
}
