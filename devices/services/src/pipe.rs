//! Reservations and queries on pipes.

use tandem_pipes::{End, Pipe, Ring};

use crate::HostFunction;

macro_rules! service {
    (|$ring:ident, $a:pat_param, $b:pat_param| $result:expr) => {{
        unsafe extern "C" fn service(handle: u64, $a: u64, $b: u64, _: u64, _: u64, _: u64) -> u64 {
            // SAFETY: the compiler passes a kernel's pipe argument, which lives while the kernel runs.
            let $ring = unsafe { Ring::at(handle as usize) };
            $result
        }
        service
    }};
}

pub fn lookup(name: &str) -> Option<HostFunction> {
    Some(match name {
        "pipe_capacity" => service!(|ring, _, _| ring.capacity()),
        "pipe_slot" => service!(|ring, number, _| ring.slot(number) as u64),
        "pipe_reserve" => service!(|ring, count, writes| {
            Pipe::of(ring).and_then(|pipe| pipe.reserve(end(writes), count)).map_or(0, |first| first + 1)
        }),
        "pipe_commit" => service!(|ring, reservation, writes| {
            Pipe::of(ring).inspect(|pipe| pipe.commit(end(writes), reservation.wrapping_sub(1)));
            0
        }),
        _ => return None,
    })
}

fn end(writes: u64) -> End {
    if writes == 0 { End::Read } else { End::Write }
}
