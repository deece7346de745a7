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
        "pipe_fill" => service!(|ring, _, _| ring.fill()),
        "pipe_capacity" => service!(|ring, _, _| ring.capacity()),
        "pipe_slot" => service!(|ring, number, _| ring.slot(number) as u64),
        "pipe_reserve" => service!(|ring, count, writes| {
            let end = if writes == 0 { End::Read } else { End::Write };
            Pipe::of(ring).and_then(|pipe| pipe.reserve(end, count)).map_or(0, |first| first + 1)
        }),
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::{End, Pipe, lookup};

    #[test]
    fn reserved_slots_are_the_next_packets() {
        let pipe = Pipe::new(3, 1, true).unwrap();
        // SAFETY: the handle is a live pipe's.
        let call = |name, a, b| unsafe { lookup(name).unwrap()(pipe.ring().address() as u64, a, b, 0, 0, 0) };
        assert!(pipe.transfer(End::Write, &mut [7]));
        assert_eq!([call("pipe_reserve", 3, 1), call("pipe_reserve", 2, 1), call("pipe_fill", 0, 0)], [0, 2, 3]);
        // SAFETY: the slot has room for one byte.
        unsafe { *(call("pipe_slot", 1, 0) as *mut u8) = 8 };
        assert_eq!(call("pipe_reserve", 1, 0), 1);
        let mut packet = [0];
        assert!(pipe.transfer(End::Read, &mut packet) && packet == [8]);
    }
}
