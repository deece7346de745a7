// The source of range.aocx, which was built with -cl-std=CL2.0. bench.ron has its results.
#define SUM(query) (query(0) + 10 * query(1) + 100 * query(2))

kernel void queries(global int *out) {
    int weight = 1 + get_global_linear_id();
    atomic_add(out + 0, weight * SUM(get_global_id));
    atomic_add(out + 1, weight * SUM(get_local_id));
    atomic_add(out + 2, weight * SUM(get_group_id));
    atomic_add(out + 3, weight * SUM(get_local_size));
    if (weight > 1) return;
    out[4] = SUM(get_global_size);
    out[5] = SUM(get_enqueued_local_size);
    out[6] = SUM(get_num_groups);
    out[7] = SUM(get_global_offset);
    out[8] = get_work_dim();
}

typedef struct { short first, second; int rest[20]; } record;

global int variables[] = {5, 6, 7};
global int *global last = &variables[2];

int space_of(int *pointer) { return to_global(pointer) ? 1 : to_local(pointer) ? 2 : to_private(pointer) ? 3 : 0; }

kernel void spaces(global int *out, constant short *taps, local int *given, short4 vector, record whole, long wide) {
    local int tile[4];
    record zeros = {0}, copy = whole;
    event_t copying = async_work_group_strided_copy(tile, variables, 2, 2, 0);
    wait_group_events(1, &copying);
    *(volatile local int *)given = taps[1];
    mem_fence(CLK_GLOBAL_MEM_FENCE);
    out[0] = 100 * space_of(out) + 10 * space_of(given) + space_of(copy.rest);
    out[1] = 100 * tile[0] + 10 * tile[1] + *last;
    out[2] = *given + zeros.rest[taps[0]];
    out[3] = 10 * vector.w + copy.second;
    out[4] = wide >> 32;
    printf("%s %d %v2hd %.2f %#lx\n", "text", -3, vector.xy, 0.5f * vector.z, wide);
}

__attribute__((intel_reqd_sub_group_size(8)))
kernel void groups(global uint *out) {
    uint id = get_local_linear_id();
    uint results[] = {
        work_group_broadcast(id, 3, 1),
        work_group_scan_exclusive_add(id),
        sub_group_reduce_add(id),
        intel_sub_group_shuffle_down(id, 100 + id, 5),
        intel_sub_group_shuffle_up(100 + id, id, 7),
        sub_group_ballot(id % 3 == 0).x,
    };
    for (int i = 0; id == 13 && i < 6; i++) out[i] = results[i];
}

kernel void maths(global int *out, float x) {
    int exponent, quotient;
    float whole, cosine;
    out[0] = 100 * frexp(x, &exponent), out[1] = exponent;
    out[2] = 100 * remquo(x, 2.0f, &quotient), out[3] = quotient;
    out[4] = 100 * modf(x, &whole), out[5] = whole;
    out[6] = 100 * sincos(x, &cosine), out[7] = 100 * cosine;
    out[8] = 100 * atan2(x, 1.0f);
    out[9] = cross((float3)(x, 1, 2), (float3)(3, 4, 5)).z;
}

kernel void put(write_only pipe int p) {
    reserve_id_t id = work_group_reserve_write_pipe(p, 2);
    int value = 70 + get_local_id(0);
    write_pipe(p, id, 1 - get_local_id(0), &value);
    work_group_commit_write_pipe(p, id);
}

kernel void take(global int *out, read_only pipe int p) {
    int first, second;
    out[0] = get_pipe_num_packets(p), out[1] = get_pipe_max_packets(p);
    reserve_id_t id = reserve_read_pipe(p, 1);
    read_pipe(p, id, 0, &first);
    commit_read_pipe(p, id);
    read_pipe(p, &second);
    out[2] = first, out[3] = second, out[4] = read_pipe(p, &second) < 0;
}

constant sampler_t smooth = CLK_NORMALIZED_COORDS_TRUE | CLK_ADDRESS_REPEAT | CLK_FILTER_LINEAR;

// A testbench has no images, so the test launches this itself.
kernel void images(global int *out, read_only image2d_t in, write_only image2d_t copy, sampler_t edge) {
    out[0] = 10 * get_image_width(in) + get_image_height(in);
    out[1] = get_image_channel_order(in) == CLK_R && get_image_channel_data_type(in) == CLK_FLOAT;
    out[2] = read_imagef(in, (int2)(2, 1)).x;
    out[3] = read_imagef(in, edge, (int2)(9, 0)).x;
    out[4] = read_imagef(in, smooth, (float2)(1.0f, 0.25f)).x;
    out[5] = as_float(intel_sub_group_block_read2(in, (int2)(4, 0)).y);
    write_imagef(copy, (int2)(1, 0), (float4)(7, 8, 9, 10));
    intel_sub_group_block_write(copy, (int2)(8, 1), as_uint(5.0f));
}
