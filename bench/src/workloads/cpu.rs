//! The launches for the CPU device, by source file.

use super::Arg::{FloatOutput, Floats, Image, Int, Local, Sorted, WordOutput, Words};
use super::{Arg, Launch, Workload, grouped};

fn range(kernel: &'static str, global: &[usize], args: &[Arg]) -> Launch {
    grouped(kernel, global, &[], args)
}

pub fn workloads(side: usize) -> Vec<Workload> {
    let files = [
        (include_str!("../../kernels/cpu/mixed.cl"), "", mixed(side)),
        (include_str!("../../kernels/cpu/numeric.cl"), "", numeric(side)),
        (include_str!("../../kernels/cpu/integer.cl"), "", integer(side)),
        (include_str!("../../kernels/cpu/features.cl"), "-cl-std=CL3.0", features(side)),
    ];
    let of_file = |(source, options, launches): (_, _, Vec<_>)| {
        launches.into_iter().map(move |launch| Workload { source, options, launches: vec![launch] })
    };
    files.into_iter().flat_map(of_file).collect()
}

fn mixed(side: usize) -> Vec<Launch> {
    let (n, few, half) = (side * side, side * side / 16, side / 2);
    let cube = (n as f64).cbrt() as usize;
    vec![
        range("scale4", &[n / 4], &[FloatOutput(n), Floats(n), Floats(n)]),
        range("row_dots", &[side], &[FloatOutput(side), Floats(n), Floats(side), Int(side)]),
        range("gram", &[half, half], &[FloatOutput(n / 4), Floats(n / 4), Int(half)]),
        range("column_major", &[side, side], &[FloatOutput(n), Floats(n), Int(side)]),
        range("sobel", &[side - 2, side - 2], &[WordOutput(n / 4), Words(n / 4), Int(side - 2)]),
        range("brighten", &[4 * n], &[WordOutput(n), Words(n), Words(n)]),
        range("grey", &[4 * n], &[WordOutput(n), Words(3 * n)]),
        range("scramble64", &[n / 2], &[WordOutput(n)]),
        range("double_maths", &[n / 2], &[FloatOutput(n / 2), Floats(n / 2)]),
        grouped("strided_sum", &[4096], &[256], &[FloatOutput(16), Floats(4 * n), Int(4 * n)]),
        range("nearest_centre", &[few], &[FloatOutput(few), Floats(n), Floats(256), Int(16)]),
        range("bisect", &[n / 4], &[WordOutput(n / 4), Sorted(n / 4), Words(n / 4), Int(n / 4)]),
        range("median16", &[few], &[WordOutput(few), Words(n)]),
        range("diffuse3d", &[cube - 2; 3], &[FloatOutput(n), Floats(n), Int(cube)]),
        range("iterate16", &[few], &[FloatOutput(n), Floats(n)]),
        range("count_multiples", &[n], &[WordOutput(1), Words(n)]),
        range("palette", &[n / 4], &[FloatOutput(n), Floats(4096), Words(n / 4)]),
        range("softmax", &[side], &[FloatOutput(n), Floats(n), Int(side)]),
        grouped("tiled_blur", &[side, side], &[8, 8], &[FloatOutput(n), Floats(n), Int(side)]),
        grouped("chunk_sums", &[64], &[1], &[WordOutput(64), Words(4 * n), Int(few)]),
    ]
}

fn numeric(side: usize) -> Vec<Launch> {
    let (n, few, half, eighth) = (side * side, side * side / 16, side / 2, side / 8);
    let (out, floats) = (FloatOutput(n), Floats(n));
    vec![
        range("product_by_rows", &[side / 4; 2], &[out, floats, floats, Int(side / 4)]),
        grouped("register_tiles", &[eighth; 2], &[16, 16], &[out, floats, floats, Int(half)]),
        grouped("column_sums", &[side], &[64], &[FloatOutput(side), floats, Floats(side), Int(side)]),
        grouped("row_per_group", &[64 * side], &[64], &[FloatOutput(side), floats, Floats(side), Local(64), Int(side)]),
        range("layer_norm", &[n / 128], &[out, floats, Int(128)]),
        range("conv_layer", &[eighth, eighth, 16], &[out, floats, Floats(2304), Int(eighth), Int(16)]),
        range("max_pool", &[n / 4], &[out, floats, Int(side)]),
        range("gelu", &[n], &[out, floats]),
        range("great_circle", &[n / 2], &[out, floats]),
        range("gamma_curve", &[n], &[out, floats]),
        range("normal_pairs", &[n / 4], &[out, Words(n)]),
        range("horner64", &[n / 4], &[out, floats, Floats(24), Int(24)]),
        grouped("heat_step", &[side, side], &[16, 16], &[out, floats, floats, Int(side)]),
        range("wave_step", &[n], &[out, floats, floats, Int(side)]),
        range("move_particles", &[n / 8], &[out, floats]),
        range("neighbour_forces", &[few / 2], &[out, floats, Words(n), Int(32), Int(few / 2)]),
        range("ray_spheres", &[half, half], &[out, Floats(128), Int(32), Int(half)]),
        range("butterflies", &[n / 4], &[out, floats, Int(64)]),
        range("padded_rows", &[n / 8], &[out, floats, Words(n), floats, Int(n / 8)]),
        range("long_filter", &[n / 4], &[out, floats, Floats(63), Int(63)]),
        range("relax_paths", &[side, side], &[WordOutput(n), Words(n), Int(5), Int(side)]),
    ]
}

fn integer(side: usize) -> Vec<Launch> {
    let (n, few) = (side * side, side * side / 16);
    let (out, words) = (WordOutput(n), Words(n));
    vec![
        range("blend_pixels", &[n], &[out, words, words]),
        range("from_yuv", &[side, side], &[out, words, words, Int(side)]),
        range("median9", &[side, side], &[out, words, Int(side)]),
        range("box_blur", &[side / 2; 2], &[out, words, Int(side / 2), Int(3)]),
        range("life", &[side, side], &[out, words, Int(side)]),
        range("block_match", &[16, n / 256], &[out, words, words, Int(side)]),
        range("mix_audio", &[2 * n], &[out, words, words, Int(200)]),
        range("recode", &[4 * n], &[out, words, Words(64)]),
        range("find_pattern", &[2 * n], &[WordOutput(1), words, Words(1), Int(4)]),
        range("record_checksums", &[n / 64], &[out, words, Words(256), Int(128)]),
        range("hash_blocks", &[few], &[out, words]),
        range("counter_random", &[n / 4], &[out]),
        range("power_mod", &[few], &[out, words, Int(1_000_000_007)]),
        range("hailstones", &[few], &[out]),
        range("common_divisors", &[few], &[out, words]),
        range("nearest_code", &[few], &[out, words, Words(128), Int(64)]),
        range("add64", &[n / 2], &[out, words, words]),
        grouped("tree_scan", &[n / 2], &[128], &[out, words, Local(256)]),
        grouped("sort_groups", &[n / 4], &[256], &[out, words]),
        range("edit_distances", &[n / 128], &[out, words, Words(8), Int(32)]),
    ]
}

fn features(side: usize) -> Vec<Launch> {
    let (n, half, quarter) = (side * side, side / 2, side / 4);
    let (floats, words) = (Floats(n), Words(n));
    vec![
        range("image_blur", &[half, half], &[FloatOutput(n), Image(half)]),
        range("image_turn", &[half, half], &[FloatOutput(n), Image(half)]),
        range("image_invert", &[side, side], &[FloatOutput(side), Image(side), Image(side)]),
        range("shared_bins", &[n / 4], &[WordOutput(4096), words]),
        range("largest_float", &[n], &[WordOutput(n / 4096), floats]),
        grouped("group_scan", &[n], &[256], &[WordOutput(n), words]),
        grouped("sub_group_sums", &[n], &[256], &[WordOutput(n / 256), words]),
        grouped("sub_group_product", &[quarter; 2], &[32, 4], &[FloatOutput(n), floats, floats, Int(quarter)]),
        grouped("staged_copy", &[n], &[256], &[FloatOutput(n), Floats(n + 2)]),
        range("to_halves", &[n / 4], &[WordOutput(n / 2), floats]),
        range("print_some", &[n / 16], &[WordOutput(n / 16), floats]),
    ]
}
