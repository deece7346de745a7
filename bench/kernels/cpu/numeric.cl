// Linear algebra, simulation and learning, as they are written for a GPU.
#pragma OPENCL EXTENSION cl_khr_fp64 : enable

kernel void product_by_rows(global float *out, global const float *a, global const float *b, int n) {
    int j = get_global_id(0), i = get_global_id(1);
    float sum = 0;
    for (int k = 0; k < n; k++) sum += a[i * n + k] * b[j * n + k];
    out[i * n + j] = sum;
}

kernel void register_tiles(global float *out, global const float *a, global const float *b, int n) {
    local float left[16][64], right[16][64];
    int x = get_local_id(0), y = get_local_id(1), top = 64 * get_group_id(1), side = 64 * get_group_id(0);
    float sums[4][4] = {{0}};
    for (int start = 0; start < n; start += 16) {
        for (int part = 0; part < 4; part++) {
            left[x][y + 16 * part] = a[(top + y + 16 * part) * n + start + x];
            right[y][x + 16 * part] = b[(start + y) * n + side + x + 16 * part];
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int k = 0; k < 16; k++)
            for (int i = 0; i < 4; i++)
                for (int j = 0; j < 4; j++) sums[i][j] += left[k][y + 16 * i] * right[k][x + 16 * j];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    for (int i = 0; i < 4; i++)
        for (int j = 0; j < 4; j++) out[(top + y + 16 * i) * n + side + x + 16 * j] = sums[i][j];
}

kernel void column_sums(global float *out, global const float *matrix, global const float *x, int n) {
    int j = get_global_id(0);
    if (j >= n) return;
    float sum = 0;
    for (int i = 0; i < n; i++) sum += matrix[i * n + j] * x[i];
    out[j] = sum;
}

kernel void row_per_group(global float *out, global const float *matrix, global const float *x, local float *part, int n) {
    int me = get_local_id(0), row = get_group_id(0);
    float sum = 0;
    for (int j = me; j < n; j += get_local_size(0)) sum += matrix[row * n + j] * x[j];
    part[me] = sum;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int step = 1; step < get_local_size(0); step *= 2) {
        if (me % (2 * step) == 0) part[me] += part[me + step];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (me == 0) out[row] = part[0];
}

kernel void layer_norm(global float *out, global const float *in, int width) {
    global const float *row = in + get_global_id(0) * width;
    float mean = 0, spread = 0;
    for (int j = 0; j < width; j++) mean += row[j];
    mean /= width;
    for (int j = 0; j < width; j++) spread += (row[j] - mean) * (row[j] - mean);
    float scale = rsqrt(spread / width + 1e-5f);
    for (int j = 0; j < width; j++) out[get_global_id(0) * width + j] = fabs(row[j] - mean) * scale;
}

kernel void conv_layer(global float *out, global const float *in, global const float *weights, int side, int channels) {
    int x = get_global_id(0), y = get_global_id(1), filter = get_global_id(2);
    float sum = 0;
    for (int c = 0; c < channels; c++)
        for (int dy = -1; dy <= 1; dy++)
            for (int dx = -1; dx <= 1; dx++) {
                int u = x + dx, v = y + dy;
                if (u >= 0 && u < side && v >= 0 && v < side)
                    sum += in[(c * side + v) * side + u] * weights[((filter * channels + c) * 3 + dy + 1) * 3 + dx + 1];
            }
    out[(filter * side + y) * side + x] = fmax(sum, 0.0f);
}

kernel void max_pool(global float *out, global const float *in, int side) {
    int i = get_global_id(0), x = i % (side / 2), y = i / (side / 2);
    global const float *p = in + 2 * y * side + 2 * x;
    out[i] = max(max(p[0], p[1]), max(p[side], p[side + 1]));
}

kernel void gelu(global float *out, global const float *in) {
    float x = 6 * in[get_global_id(0)] - 2;
    out[get_global_id(0)] = 0.5f * x * (1 + tanh(0.7978846f * (x + 0.044715f * x * x * x)));
}

kernel void great_circle(global float *out, global const float2 *places) {
    float2 p = places[get_global_id(0)];
    float a = pown(sin(p.x / 2), 2) + cos(p.x) * cos(0.3f) * pown(sin(p.y / 2), 2);
    out[get_global_id(0)] = 2 * atan2(sqrt(a), sqrt(1 - a));
}

kernel void gamma_curve(global float *out, global const float *in) {
    float x = in[get_global_id(0)];
    out[get_global_id(0)] = x < 0.04f ? x / 12.92f : pow((x + 0.055f) / 1.055f, 2.4f);
}

kernel void normal_pairs(global float2 *out, global const uint2 *bits) {
    double2 u = (convert_double2(bits[get_global_id(0)]) + 0.5) / 4294967296.0;
    double radius = sqrt(-2 * log(u.x)), angle = 2 * M_PI * u.y;
    out[get_global_id(0)] = (float2)((float)(radius * cos(angle) + 7), (float)(erf(radius * sin(angle)) + 1));
}

kernel void horner64(global float *out, global const float *in, constant float *terms, int count) {
    double x = in[get_global_id(0)], sum = 0;
    for (int k = 0; k < count; k++) sum = sum * x + terms[k];
    out[get_global_id(0)] = sum / (1 + x);
}

kernel void heat_step(global float *out, global const float *in, global const float *power, int n) {
    int x = get_global_id(0), y = get_global_id(1), i = y * n + x;
    int west = x == 0 ? i : i - 1, east = x == n - 1 ? i : i + 1, north = y == 0 ? i : i - n, south = y == n - 1 ? i : i + n;
    out[i] = in[i] + 0.1f * (power[i] + in[west] + in[east] + in[north] + in[south] - 4 * in[i]);
}

kernel void wave_step(global float *out, global const float *now, global const float *before, int n) {
    int i = get_global_id(0), x = i % n, y = i / n;
    if (x < 2 || y < 2 || x >= n - 2 || y >= n - 2) return;
    float near = now[i - 1] + now[i + 1] + now[i - n] + now[i + n], far = now[i - 2] + now[i + 2] + now[i - 2 * n] + now[i + 2 * n];
    out[i] = 2 * now[i] - before[i] + 0.2f * (4 * near / 3 - far / 12 - 5 * now[i]);
}

typedef struct { float x, y, z, vx, vy, vz, mass; } particle;

kernel void move_particles(global particle *out, global const particle *in) {
    particle p = in[get_global_id(0)];
    p.vz -= 0.1f * p.mass;
    p.x += p.vx, p.y += p.vy, p.z += p.vz;
    if (p.z < 0) p.z = -p.z, p.vz *= -0.9f;
    out[get_global_id(0)] = p;
}

kernel void neighbour_forces(global float4 *out, global const float4 *places, global const uint *lists, int count, int n) {
    int i = get_global_id(0);
    float4 here = places[i], force = 0;
    for (int k = 0; k < count; k++) {
        float4 away = places[(i + lists[k * n + i] % 512) % n] - here;
        float square = dot(away.xyz, away.xyz) + 0.5f;
        if (square < 1.2f) {
            float inverse = 1 / square, cube = inverse * inverse * inverse;
            force += fabs(away) * (inverse * cube * (2 * cube - 1));
        }
    }
    out[i] = force;
}

kernel void ray_spheres(global float *out, constant float4 *spheres, int count, int n) {
    float3 ray = normalize((float3)(get_global_id(0) / (float)n, get_global_id(1) / (float)n, 1));
    float nearest = 9, shade = 0;
    for (int k = 0; k < count; k++) {
        float3 centre = 2 * spheres[k].xyz + (float3)(0, 0, 2);
        float along = dot(centre, ray), gap = 0.1f * spheres[k].w - dot(centre, centre) + along * along;
        if (gap <= 0) continue;
        float t = along - sqrt(gap);
        if (t < nearest) nearest = t, shade = gap * fabs(dot(normalize(t * ray - centre), ray));
    }
    out[get_global_id(1) * n + get_global_id(0)] = shade + 1;
}

kernel void butterflies(global float2 *out, global const float2 *in, int span) {
    int i = get_global_id(0), k = i & (span - 1), j = 2 * i - k;
    float c, s = sincos(-M_PI_F * k / span, &c);
    float2 a = in[i], b = in[i + get_global_size(0)];
    b = (float2)(b.x * c - b.y * s, b.x * s + b.y * c);
    out[j] = a + b, out[j + span] = a - b;
}

kernel void padded_rows(global float *out, global const float *values, global const uint *columns, global const float *x, int n) {
    int row = get_global_id(0);
    float sum = 0;
    for (int k = 0; k < 8; k++) sum += values[k * n + row] * x[(row + (columns[k * n + row] & 255)) & (n - 1)];
    out[row] = sum;
}

kernel void long_filter(global float *out, global const float *in, global const float *taps, int count) {
    float sum = 0;
    for (int k = 0; k < count; k++) sum += taps[k] * in[get_global_id(0) + k];
    out[get_global_id(0)] = sum;
}

kernel void relax_paths(global uint *out, global const uint *lengths, int through, int n) {
    int x = get_global_id(0), y = get_global_id(1);
    uint detour = (lengths[y * n + through] >> 1) + (lengths[through * n + x] >> 1);
    if (detour < lengths[y * n + x]) out[y * n + x] = detour;
}
