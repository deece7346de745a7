//! Code that was made for some launches must never run others.

use tandem_kernel_tests::{Argument, Case};
use tandem_runtime::device::NdRange;

const SOURCE: &str = "
typedef struct { int first; short step; } series;

kernel void sums(global int *out, int terms, series s) {
    int sum = get_global_size(0) + get_global_offset(0);
    for (int k = 0; k < terms; k++) sum = 3 * sum + s.first + k * s.step;
    out[get_global_id(0)] = sum / terms + get_global_id(0);
}";

#[test]
fn a_kernel_follows_each_number_that_changes() {
    let launch = |[size, offset, terms, first, step]: [u32; 5]| Case {
        source: SOURCE.into(),
        range: NdRange { dimensions: 1, offset: [offset.into(), 0, 0], global: [size.into(), 1, 1], local: None },
        arguments: vec![
            Argument::Buffer(vec![0; 4 * (size + offset) as usize]),
            Argument::Value(terms.to_le_bytes().into()),
            Argument::Value([first, step].map(u32::to_le_bytes).concat()),
        ],
    };
    let numbers = [
        [512, 0, 3, 1, 2],
        [512, 0, 5, 1, 2],
        [512, 0, 5, 7, 2],
        [512, 0, 5, 7, 9],
        [512, 8, 5, 7, 9],
        [520, 8, 5, 7, 9],
    ];
    let cases: Vec<_> = numbers.into_iter().flat_map(|numbers| [numbers; 3]).map(launch).collect();
    Case::run_in_turn(&cases).unwrap();
}
