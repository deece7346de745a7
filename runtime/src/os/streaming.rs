//! Copies that write past the caches, and so need not read their destination first. The C library only does this for
//! blocks that outgrow the caches of a whole package.

/// Copies `from` to `to`, which is as long.
pub(crate) fn copy_past_caches(to: &mut [u8], from: &[u8]) {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx") {
        // SAFETY: the processor has the instructions.
        return unsafe { stream(to, from) };
    }
    to.copy_from_slice(from);
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx")]
fn stream(to: &mut [u8], from: &[u8]) {
    use std::arch::x86_64::{__m256i, _mm_sfence, _mm256_loadu_si256, _mm256_stream_si256};

    // SAFETY: any bytes are a vector.
    let (head, vectors, tail) = unsafe { to.align_to_mut::<__m256i>() };
    let (from_head, rest) = from.split_at(head.len());
    let (from_vectors, from_tail) = rest.as_chunks::<32>();
    head.copy_from_slice(from_head);
    for (to, from) in vectors.iter_mut().zip(from_vectors) {
        // SAFETY: both are references, and the fence comes before any other access to what is stored.
        unsafe { _mm256_stream_si256(to, _mm256_loadu_si256(from.as_ptr().cast())) };
    }
    _mm_sfence();
    tail.copy_from_slice(from_tail);
}

#[cfg(test)]
mod tests {
    #[test]
    fn any_length_is_copied_at_any_alignment() {
        let from = Vec::from_iter(1..=200);
        for (offset, length) in (0..40).flat_map(|offset| (0..150).map(move |length| (offset, length))) {
            let mut to = [0; 200];
            super::copy_past_caches(&mut to[offset..][..length], &from[..length]);
            assert_eq!(to[..], [&vec![0; offset], &from[..length], &vec![0; 200 - offset - length]].concat());
        }
    }
}
