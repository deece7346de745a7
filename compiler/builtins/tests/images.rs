//! Texel formats and samplers, on images whose bytes the interpreter checks every access to.

mod common;

use tandem_ir::interpret::Sandbox;

/// Runs a function's body on a 2 by 2 image. Gives its result, and the image's bytes afterwards.
fn run(format: &str, texels: &[u8], body: &str) -> ([f32; 4], Vec<u8>) {
    let mut memory = Sandbox::default();
    let address = memory.add(texels.to_vec());
    let format = common::compile(&format!("int2 f(void) {{ return (int2)({format}); }}"));
    let format = common::call(&format, &[], &mut memory);
    let (pitches, sizes) = ([address, texels.len() as u64 / 2, 0], [2, 2, 1, 1, format[0] as u32, format[1] as u32]);
    let descriptor = pitches.into_iter().flat_map(u64::to_le_bytes).chain(sizes.into_iter().flat_map(u32::to_le_bytes));
    let image = memory.add(descriptor.collect());
    let module = common::compile(&format!("float4 f(read_write image2d_t image) {{ {body} }}"));
    let result = common::call(&module, &[image], &mut memory);
    (
        [0, 1, 2, 3].map(|lane| f32::from_bits(result[lane] as u32)),
        memory.bytes(address, texels.len()).unwrap().to_vec(),
    )
}

#[test]
fn each_format_stores_its_bytes_and_reads_them_back() {
    let cases: [(_, _, _, &[u8], _); _] = [
        ("CLK_BGRA, CLK_UNORM_INT8", "f", "(float4)(2, 0.2f, NAN, 0.4f)", &[0, 51, 255, 102], [1.0, 0.2, 0.0, 0.4]),
        ("CLK_RG, CLK_SNORM_INT16", "f", "(float4)(-3, 1, 1, 0)", &[0, 0x80, 0xff, 0x7f], [-1.0, 1.0, 0.0, 1.0]),
        ("CLK_LUMINANCE, CLK_HALF_FLOAT", "f", "(float4)(0.5f, 2, 3, 4)", &[0, 0x38], [0.5, 0.5, 0.5, 1.0]),
        ("CLK_A, CLK_FLOAT", "f", "(float4)(1, 1, 1, -2)", &[0, 0, 0, 0xc0], [0.0, 0.0, 0.0, -2.0]),
        ("CLK_RGB, CLK_UNORM_SHORT_565", "f", "(float4)(1, 0, 1, 0)", &[0x1f, 0xf8], [1.0, 0.0, 1.0, 1.0]),
        (
            "CLK_RGBA, CLK_UNORM_INT_101010_2",
            "f",
            "(float4)(1, 0, 1, 0.7f)",
            &[0xfe, 0x0f, 0xc0, 0xff],
            [1.0, 0.0, 1.0, 2.0 / 3.0],
        ),
        (
            "CLK_sRGBA, CLK_UNORM_INT8",
            "f",
            "(float4)(0.216f, 0, 1, 0.2f)",
            &[128, 0, 255, 51],
            [0.2158605, 0.0, 1.0, 0.2],
        ),
        ("CLK_ARGB, CLK_SIGNED_INT8", "i", "(int4)(-300, -1, 2, 300)", &[127, 128, 255, 2], [-128.0, -1.0, 2.0, 127.0]),
        ("CLK_R, CLK_UNSIGNED_INT8", "ui", "(uint4)(-1)", &[255], [255.0, 0.0, 0.0, 1.0]),
        (
            "CLK_RGBA, CLK_UNSIGNED_INT16",
            "ui",
            "(uint4)(1, 2, 3, 256)",
            &[1, 0, 2, 0, 3, 0, 0, 1],
            [1.0, 2.0, 3.0, 256.0],
        ),
    ];
    for (format, suffix, texel, bytes, expected) in cases {
        let body = format!(
            "write_image{suffix}(image, (int2)(1, 1), {texel}); write_image{suffix}(image, (int2)(2, 0), {texel});
             return convert_float4(read_image{suffix}(image, (int2)(1, 1)));"
        );
        let (found, after) = run(format, &vec![0; 4 * bytes.len()], &body);
        assert_eq!(after, [&vec![0; 3 * bytes.len()], bytes].concat(), "{format}");
        assert!(found.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-7), "{format}: {found:?}");
    }
}

#[test]
fn samplers_address_and_filter() {
    let texels: Vec<_> = [10f32, 20.0, 30.0, 40.0].into_iter().flat_map(f32::to_le_bytes).collect();
    let cases = [
        ("CLK_ADDRESS_CLAMP_TO_EDGE", "(int2)(7, -7)", 20.0),
        ("CLK_ADDRESS_CLAMP", "(float2)(-0.1f, 0)", 0.0),
        ("CLK_ADDRESS_NONE", "(float2)(1e30f, NAN)", 20.0),
        ("CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_LINEAR", "(float2)(0.75f, 1)", 22.5),
        ("CLK_ADDRESS_CLAMP | CLK_FILTER_LINEAR", "(float2)(2, 1.5f)", 20.0),
        ("CLK_ADDRESS_REPEAT | CLK_NORMALIZED_COORDS_TRUE", "(float2)(-0.25f, 3.25f)", 20.0),
        ("CLK_ADDRESS_REPEAT | CLK_NORMALIZED_COORDS_TRUE | CLK_FILTER_LINEAR", "(float2)(0, 0.25f)", 15.0),
        ("CLK_ADDRESS_MIRRORED_REPEAT | CLK_NORMALIZED_COORDS_TRUE", "(float2)(-0.25f, 1.25f)", 30.0),
    ];
    for (sampler, at, expected) in cases {
        let (found, _) = run("CLK_R, CLK_FLOAT", &texels, &format!("return read_imagef(image, {sampler}, {at});"));
        assert_eq!(found, [expected, 0.0, 0.0, 1.0], "{sampler} at {at}");
    }
}
