// Images, atomics, collective functions, half storage and `printf`.

constant sampler_t NEAREST = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_NEAREST;

kernel void image_blur(global float4 *out, read_only image2d_t in) {
    int2 at = (int2)(get_global_id(0), get_global_id(1));
    float4 sum = 0;
    for (int y = -1; y <= 1; y++)
        for (int x = -1; x <= 1; x++) sum += read_imagef(in, NEAREST, at + (int2)(x, y));
    out[at.y * get_image_width(in) + at.x] = sum / 9;
}

kernel void image_turn(global float *out, read_only image2d_t in) {
    const sampler_t smooth = CLK_NORMALIZED_COORDS_TRUE | CLK_ADDRESS_REPEAT | CLK_FILTER_LINEAR;
    float2 p = (float2)(get_global_id(0), get_global_id(1)) / get_global_size(0);
    float4 colour = read_imagef(in, smooth, (float2)(0.8f * p.x - 0.6f * p.y, 0.6f * p.x + 0.8f * p.y));
    out[get_global_id(1) * get_global_size(0) + get_global_id(0)] = dot(colour, 0.25f);
}

kernel void image_invert(global float *out, write_only image2d_t to, read_only image2d_t from) {
    int2 at = (int2)(get_global_id(0), get_global_id(1));
    float4 colour = 1 - read_imagef(from, NEAREST, at);
    write_imagef(to, at, colour);
    if (at.x == at.y) out[at.x] = colour.y;
}

kernel void shared_bins(global uint *out, global const uint *in) {
    atomic_inc(out + in[get_global_id(0)] % 4096);
}

kernel void largest_float(global uint *out, global const float *in) {
    float own = in[get_global_id(0)];
    volatile global uint *most = out + get_global_id(0) / 4096;
    for (uint seen = *most; as_float(seen) < own;) seen = atomic_cmpxchg(most, seen, as_uint(own));
}

kernel void group_scan(global uint *out, global const uint *in) {
    uint own = in[get_global_id(0)];
    out[get_global_id(0)] = work_group_scan_inclusive_add(own) ^ work_group_reduce_max(own);
}

kernel void sub_group_sums(global uint *out, global const uint *in) {
    uint sum = sub_group_reduce_add(in[get_global_id(0)]);
    if (get_sub_group_local_id() == 0) atomic_add(out + get_group_id(0), sum);
}

__attribute__((intel_reqd_sub_group_size(8)))
kernel void sub_group_product(global float *out, global const float *a, global const float *b, int n) {
    int j = get_global_id(0), i = get_global_id(1);
    float sum = 0;
    for (int start = 0; start < n; start += 8) {
        float own = a[i * n + start + get_sub_group_local_id()];
        for (int k = 0; k < 8; k++) sum += sub_group_broadcast(own, k) * b[(start + k) * n + j];
    }
    out[i * n + j] = sum;
}

kernel void staged_copy(global float *out, global const float *in) {
    local float stage[258];
    event_t copied = async_work_group_copy(stage, in + 256 * get_group_id(0), 258, 0);
    wait_group_events(1, &copied);
    int me = get_local_id(0);
    out[get_global_id(0)] = stage[me] + 2 * stage[me + 1] + stage[me + 2];
}

kernel void to_halves(global half *out, global const float *in) {
    vstore_half4(3 * vload4(get_global_id(0), in), get_global_id(0), out);
}

kernel void print_some(global uint *out, global const float *in) {
    int i = get_global_id(0);
    if (i % 16 == 0) printf("%d: %.3f\n", i, in[i]);
    out[i] = i;
}
