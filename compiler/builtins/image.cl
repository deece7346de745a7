// Images. A texel travels as four words, which hold floats if `is_float` and else integers.
//
// One path serves every format: it moves a texel as up to four words, and finds the channels in them with shifts
// that are the same for all work-items.

// A pointer to a `tandem_ir::ImageDescriptor`.
typedef constant struct {
    global char *texels;
    long row_pitch, slice_pitch;
    int width, height, depth, array_size, order, type;
} *image;

// For each channel order from CLK_R on, the places of red, green, blue and alpha among the channels, or -1.
constant int4 order_places[] = {
    {0, -1, -1, -1}, {-1, -1, -1, 0}, {0, 1, -1, -1}, {0, -1, -1, 1}, // R, A, RG, RA
    {0, 1, 2, -1},   {0, 1, 2, 3},    {2, 1, 0, 3},   {1, 2, 3, 0},   // RGB, RGBA, BGRA, ARGB
    {0, 0, 0, 0},    {0, 0, 0, -1},   {0, -1, -1, -1}, {0, 1, -1, -1}, // INTENSITY, LUMINANCE, Rx, RGx
    {0, 1, 2, -1},   {0, -1, -1, -1}, {0, -1, -1, -1}, {0, 1, 2, -1}, // RGBx, DEPTH, DEPTH_STENCIL, sRGB
    {0, 1, 2, -1},   {0, 1, 2, 3},    {2, 1, 0, 3},   {3, 2, 1, 0},   // sRGBx, sRGBA, sBGRA, ABGR
};

// For each channel type from CLK_SNORM_INT8 on: the bits of a channel, or of a whole packed texel; whether it is
// signed; and if it is packed, the bits of red and blue, and those of green. Alpha has the two lowest, if any.
constant int4 type_facts[] = {
    {8, 1}, {16, 1}, {8}, {16},                   // SNORM and UNORM
    {16, 0, 5, 6}, {16, 0, 5, 5}, {32, 0, 10, 10}, // 565, 555, 101010
    {8, 1}, {16, 1}, {32, 1}, {8}, {16}, {32},    // SIGNED and UNSIGNED
    {16}, {32},                                   // HALF_FLOAT, FLOAT
    {32}, {32, 0, 10, 10},                        // UNORM_INT24, 101010_2
};

// Where the channels lie in a texel, in bits. `present` has all bits set for those that the format has.
typedef struct { int4 start, width, present; int bytes; bool is_signed; } layout;

static layout layout_of(image im) {
    int4 place = order_places[im->order - CLK_R], facts = type_facts[im->type - CLK_SNORM_INT8];
    int channels = max(max(place.x, place.y), max(place.z, place.w)) + 1, outer = facts.z, green = facts.w;
    int4 start = place * facts.x, packed_start = (int4)((int3)(outer + green, outer, 0) + (place.w >= 0 ? 2 : 0), 0);
    int4 width = facts.x, packed_width = (int4)(outer, green, outer, 2);
    int bytes = (outer ? 1 : channels) * (facts.x >> 3);
    return (layout){outer ? packed_start : start, outer ? packed_width : width, place >= 0, bytes, facts.y};
}

static uint4 greatest(layout format) { return (uint4)UINT_MAX >> (32 - format.width + format.is_signed); }

static bool is_srgb(image im) { return im->order >= CLK_sRGB & im->order <= CLK_sBGRA; }

#define each_colour(service, texel) \
    (float3)(__builtin_host(service, texel.x), __builtin_host(service, texel.y), __builtin_host(service, texel.z))

static int4 extent(image im) { return (int4)(im->width, im->height, im->depth, im->array_size); }

// No image has both slices and an array index.
static global void *address(image im, int4 at, int bytes) {
    return im->texels + (at.z + at.w) * im->slice_pitch + at.y * im->row_pitch + at.x * (long)bytes;
}

static uint4 load_words(const global void *texel, int bytes) {
    uint4 words = 0;
    if (bytes >= 4) words.x = *(const global uint *)texel;
    else words.x = bytes == 2 ? *(const global ushort *)texel : *(const global uchar *)texel;
    if (bytes >= 8) words.y = ((const global uint *)texel)[1];
    if (bytes == 16) words.zw = ((const global uint2 *)texel)[1];
    return words;
}

static void store_words(global void *texel, int bytes, uint4 words) {
    if (bytes == 16) *(global uint4 *)texel = words;
    else if (bytes == 8) *(global uint2 *)texel = words.xy;
    else if (bytes == 4) *(global uint *)texel = words.x;
    else if (bytes == 2) *(global ushort *)texel = words.x;
    else *(global uchar *)texel = words.x;
}

static float4 to_floats(image im, layout format, uint4 channels) {
    if (im->type == CLK_FLOAT) return as_float4(channels);
    if (im->type == CLK_HALF_FLOAT) return convert_float4(as_half4(convert_ushort4(channels)));
    float4 texel = fmax(convert_float4(as_int4(channels)) / convert_float4(greatest(format)), -1.0f);
    if (__builtin_expect(is_srgb(im), 0)) texel.xyz = each_colour("from_srgb", texel);
    return texel;
}

static uint4 from_floats(image im, layout format, float4 texel) {
    if (im->type == CLK_FLOAT) return as_uint4(texel);
    if (im->type == CLK_HALF_FLOAT) return convert_uint4(as_ushort4(convert_half4(texel)));
    if (__builtin_expect(is_srgb(im), 0)) texel.xyz = each_colour("to_srgb", texel);
    float4 most = convert_float4(greatest(format)), least = format.is_signed ? -most - 1 : 0;
    return as_uint4(convert_int4_rte(clamp(isnan(texel) ? 0 : texel * most, least, most)));
}

// Outside the image this gives the border colour if `has_border`, and else the nearest texel.
static uint4 fetch(image im, int4 at, bool has_border, bool is_float) {
    layout format = layout_of(im);
    int4 inside = clamp(at, 0, extent(im) - 1);
    uint4 words = load_words(address(im, inside, format.bytes), format.bytes);
    bool is_border = has_border && any(at.xyz != inside.xyz);
    words = is_border ? 0 : words;
    uint4 top = shuffle(words, as_uint4(format.start >> 5)) << (32 - format.width - format.start);
    uint4 channels = format.is_signed ? as_uint4(as_int4(top) >> (32 - format.width)) : top >> (32 - format.width);
    if (is_float) channels = as_uint4(to_floats(im, format, channels));
    uint opaque = is_float ? as_uint(1.0f) : 1;
    return select((uint4)(0, 0, 0, opaque), channels, format.present);
}

// The bits of a sampler that hold its `CLK_ADDRESS_` mode.
#define addressing(sampler) ((sampler) & 0xe)

uint4 image_read(image im, uint sampler, int4 at, int dimensions, bool is_float) {
    return fetch(im, at, addressing(sampler) == CLK_ADDRESS_CLAMP, is_float);
}

// Brings texel coordinates that are one step outside the image back in, if it repeats.
static int3 wrap(int3 at, int3 size, uint sampler) {
    return addressing(sampler) == CLK_ADDRESS_REPEAT ? (at < 0 ? at + size : at >= size ? at - size : at) : at;
}

// The limits lie outside every image, and keep the conversion and a step beyond it in range.
static int3 below(float3 at) { return convert_int3(clamp(floor(at), -2.0f, 0x1p30f)); }

uint4 image_sample(image im, uint sampler, float4 coordinates, int dimensions, bool is_float) {
    float3 at = coordinates.xyz;
    int3 size = extent(im).xyz;
    int index = convert_int_sat_rte(coordinates.w);
    bool has_border = addressing(sampler) == CLK_ADDRESS_CLAMP;
    if (addressing(sampler) == CLK_ADDRESS_REPEAT) at -= floor(at);
    if (addressing(sampler) == CLK_ADDRESS_MIRRORED_REPEAT) at = fabs(at - 2 * rint(at * 0.5f));
    if (sampler & CLK_NORMALIZED_COORDS_TRUE) at *= convert_float3(size);
    if (!is_float || !(sampler & CLK_FILTER_LINEAR))
        return fetch(im, (int4)(wrap(below(at), size, sampler), index), has_border, is_float);

    at -= (float3)(0.5f, dimensions > 1 ? 0.5f : 0, dimensions > 2 ? 0.5f : 0);
    float3 share = at - floor(at);
    int3 first = below(at);
    float4 sum = 0;
    #pragma nounroll
    for (int corner = 0; corner < 1 << dimensions; corner++) {
        int3 step = (int3)(corner, corner >> 1, corner >> 2) & 1;
        float3 weight = step != 0 ? share : 1 - share;
        uint4 texel = fetch(im, (int4)(wrap(first + step, size, sampler), index), has_border, true);
        sum = fma(as_float4(texel), weight.x * weight.y * weight.z, sum);
    }
    return as_uint4(sum);
}

void image_write(image im, int4 at, uint4 texel, bool is_float) {
    layout format = layout_of(im);
    uint4 most = greatest(format), words = 0;
    if (is_float) texel = from_floats(im, format, as_float4(texel));
    else texel = format.is_signed ? as_uint4(clamp(as_int4(texel), as_int4(~most), as_int4(most))) : min(texel, most);
    // Where the colours share one channel, red is the one that is stored.
    int4 is_stored = format.present & (format.start != format.start.x | (int4)(-1, 0, 0, 0));
    texel = (texel & as_uint4(is_stored) & (uint4)UINT_MAX >> (32 - format.width)) << format.start;
    #pragma unroll
    for (int channel = 0; channel < 4; channel++)
        words |= (int4)(0, 1, 2, 3) == format.start[channel] >> 5 ? texel[channel] : 0;
    if (all(as_uint4(at) < as_uint4(extent(im)))) store_words(address(im, at, format.bytes), format.bytes, words);
}

// In the order of `tandem_clc::emit::ImageFact`.
int8 image_facts(image im) {
    return (int8)(im->width, im->height, im->depth, 0, im->array_size, im->order, im->type, 0);
}

// The word of a sub-group's member in a block whose column is counted in bytes.
static int2 block_word(int2 at, int row) { return at + (int2)(4 * get_sub_group_local_id(), row); }

static int2 last_word(image im) { return (int2)(im->width * layout_of(im).bytes - 4, im->height - 1); }

static global uint *word_at(image im, int2 at) { return address(im, (int4)(at, 0, 0), 1); }

uint8 image_block_read(image im, int2 at, int rows) {
    uint8 words = 0;
    if (last_word(im).x < 0) return words;
    for (int row = 0; row < rows; row++) words[row] = *word_at(im, clamp(block_word(at, row), 0, last_word(im)));
    return words;
}

void image_block_write(image im, int2 at, int rows, uint8 words) {
    for (int row = 0; row < rows; row++) {
        int2 word = block_word(at, row);
        if (all(word >= 0 & word <= last_word(im))) *word_at(im, word) = words[row];
    }
}
