//! Makes C functions from the safe ones in [`crate::api`].
//!
//! OpenCL's calls end in a few recurring ways. Each trait here handles one such ending, for any arguments before it.
//! The type of the slot that receives the C function chooses the conversions, so a mismatch does not compile.

use std::ffi::c_void;
use std::sync::Arc;
use std::time::Instant;

use tandem_runtime::{Code, Context, Error, Result, log, os, settings};

use crate::api::queue::{Request, WaitList};
use crate::ffi::{Address, FromC, In, Out};
use crate::handle::Raw;
use crate::info::Info;

/// The name of a C function, for messages.
pub trait Name {
    const NAME: &str;
}

/// Returns an error code.
pub trait Status<C, Args> {
    fn export<N: Name>(self) -> C;
}

/// Returns a pointer, and ends with `errcode_ret`.
pub trait Create<C, Args> {
    fn export<N: Name>(self) -> C;
}

/// Like [`Create`], but may fail and still give its object.
pub trait Attempt<C, Args> {
    fn export<N: Name>(self) -> C;
}

/// Ends with `param_value_size`, `param_value` and `param_value_size_ret`.
pub trait Query<C, Args> {
    fn export<N: Name>(self) -> C;
}

/// Ends with a wait list and `event`.
pub trait Enqueue<C, Args> {
    fn export<N: Name>(self) -> C;
}

/// Returns a pointer, and has no way to give an error code.
pub trait Pointer<C, Args> {
    fn export<N: Name>(self) -> C;
}

/// Returns nothing.
pub trait Silent<C, Args> {
    fn export<N: Name>(self) -> C;
}

/// A function of an extension that we lack, which only fails.
pub trait Absent {
    fn export<N: Name>() -> Self;
}

/// `export!(clName, Ending, function)` or `export!(clName, Absent)` is the C function.
macro_rules! export {
    ($name:ident, $ending:ident $(, $function:expr)?) => {{
        struct This;
        impl $crate::export::Name for This {
            const NAME: &str = stringify!($name);
        }
        $crate::export::$ending::export::<This>($($function)?)
    }};
}
pub(crate) use export;

/// Runs a call; on failure tells the log and the context why.
fn call<T>(
    name: &str,
    args: &[u64],
    body: impl FnOnce() -> Result<T>,
    context: impl FnOnce() -> Option<Arc<Context>>,
) -> std::result::Result<T, i32> {
    let logger = settings::USER_LOGGER.get().map(|place| (place, Instant::now()));
    let outcome = os::catch_panic(body).unwrap_or_else(|reason| Err(Error { code: Code::OutOfResources, reason }));
    if let Some((place, start)) = logger {
        log_call(place, name, args, outcome.as_ref().err(), start);
    }
    outcome.map_err(|error| explain(name, &error, context()))
}

#[cold]
fn log_call(place: &str, name: &str, args: &[u64], error: Option<&Error>, start: Instant) {
    let time = start.elapsed();
    let args = Vec::from_iter(args.iter().map(|arg| format!("{arg:#x}"))).join(", ");
    let result = error.map_or("CL_SUCCESS".to_owned(), |error| format!("{} ({})", error.code, error.reason.trim_end()));
    log::write_to(place, &format!("{name}({args}) = {result} in {time:.1?}"));
}

#[cold]
fn explain(name: &str, error: &Error, context: Option<Arc<Context>>) -> i32 {
    // These are answers, which programs poll for.
    if !matches!(error.code, Code::PipeEmpty | Code::PipeFull | Code::PlatformNotFoundKhr) {
        let text = format!("{name}: {}: {error}", error.code);
        // Hosts that load a binary seldom listen, and the code does not tell how to get a good one.
        if error.code == Code::InvalidBinary {
            log::report(&text)
        } else {
            log::note(&text)
        }
        if let Some(context) = context {
            context.notify(&text);
        }
    }
    error.code as i32
}

/// The one value of a function item's type.
fn item<F: Copy>() -> F {
    const { assert!(size_of::<F>() == 0) };
    // SAFETY: the type has no bytes, and `export` was given a value of it.
    unsafe { std::mem::zeroed() }
}

/// Converts the arguments, calls `F` and passes its result through `then`.
macro_rules! convert_and_call {
    ($($arg:ident $A:ident)*; $then:expr) => {{
        // SAFETY: these are the arguments of an OpenCL call, and they are dropped before it returns.
        $(let $arg = unsafe { $A::from_c($arg) };)*
        call(N::NAME, &[$($arg.word()),*], || item::<F>()($($arg),*).and_then($then), || None$(.or_else(|| $arg.context()))*)
    }};
}

/// Implements one ending for one number of arguments.
macro_rules! ending {
    ($Ending:ident: $T:ty, [$($arg:ident $A:ident $R:ident)*] ($($tail:ident: $Tail:ty),*) -> $C:ty $body:block) => {
        impl<F, $($A: FromC<$R>, $R),*> $Ending<unsafe extern "C" fn($($R,)* $($Tail),*) -> $C, ($($A,)*)> for F
        where
            F: Fn($($A),*) -> Result<$T> + Copy,
        {
            fn export<N: Name>(self) -> unsafe extern "C" fn($($R,)* $($Tail),*) -> $C {
                unsafe extern "C" fn thunk<N: Name, F: Fn($($A),*) -> Result<$T> + Copy, $($A: FromC<$R>, $R),*>(
                    $($arg: $R,)* $($tail: $Tail),*
                ) -> $C $body
                thunk::<N, F, $($A, $R),*>
            }
        }
    };
}

/// Implements every ending for these arguments and for each shorter list.
macro_rules! endings {
    () => { endings!(@one); };
    ($first:ident $A1:ident $R1:ident $($arg:ident $A:ident $R:ident)*) => {
        endings!(@one $first $A1 $R1 $($arg $A $R)*);
        endings!($($arg $A $R)*);
    };
    (@one $($arg:ident $A:ident $R:ident)*) => {
        ending!(Status: (), [$($arg $A $R)*] () -> i32 {
            convert_and_call!($($arg $A)*; Ok).err().unwrap_or(0)
        });
        ending!(Silent: (), [$($arg $A $R)*] () -> () {
            _ = convert_and_call!($($arg $A)*; Ok);
        });
        ending!(Pointer: Raw, [$($arg $A $R)*] () -> Raw {
            convert_and_call!($($arg $A)*; Ok).unwrap_or_default()
        });
        ending!(Create: Raw, [$($arg $A $R)*] (code: *mut i32) -> Raw {
            let outcome = convert_and_call!($($arg $A)*; Ok);
            // SAFETY: as for the other arguments.
            unsafe { Out::<i32>::from_c(code) }.set(outcome.err().unwrap_or(0));
            outcome.unwrap_or_default()
        });
        ending!(Attempt: (Raw, Result), [$($arg $A $R)*] (code: *mut i32) -> Raw {
            let mut made = Raw::default();
            let outcome = convert_and_call!($($arg $A)*; |(object, outcome)| {
                made = object;
                outcome
            });
            // SAFETY: as for the other arguments.
            unsafe { Out::<i32>::from_c(code) }.set(outcome.err().unwrap_or(0));
            made
        });
        ending!(Query: Info, [$($arg $A $R)*] (room: usize, value: *mut c_void, size: *mut usize) -> i32 {
            // SAFETY: as for the other arguments.
            let (value, size) = unsafe { (Address::from_c(value), Out::from_c(size)) };
            convert_and_call!($($arg $A)*; |info| info.deliver(room, value, size)).err().unwrap_or(0)
        });
        ending!(Enqueue: Request, [$($arg $A $R)*] (count: u32, events: *const Raw, event: *mut Raw) -> i32 {
            // SAFETY: as for the other arguments.
            let waits = unsafe { WaitList { count, events: In::from_c(events), event: Out::from_c(event) } };
            convert_and_call!($($arg $A)*; |request| request.submit(waits)).err().unwrap_or(0)
        });

        impl<$($R),*> Absent for unsafe extern "C" fn($($R),*) -> i32 {
            fn export<N: Name>() -> Self {
                extern "C" fn thunk<N: Name, $($R),*>($(_: $R),*) -> i32 {
                    refuse(N::NAME)
                }
                thunk::<N, $($R),*>
            }
        }

        impl<$($R),*> Absent for unsafe extern "C" fn($($R,)* *mut i32) -> Raw {
            fn export<N: Name>() -> Self {
                unsafe extern "C" fn thunk<N: Name, $($R),*>($(_: $R,)* code: *mut i32) -> Raw {
                    // SAFETY: this is the call's `errcode_ret`.
                    unsafe { Out::<i32>::from_c(code) }.set(refuse(N::NAME));
                    Raw::default()
                }
                thunk::<N, $($R),*>
            }
        }
    };
}

endings!(a A0 R0 b A1 R1 c A2 R2 d A3 R3 e A4 R4 f A5 R5 g A6 R6 h A7 R7 i A8 R8 j A9 R9 k A10 R10);

fn refuse(name: &str) -> i32 {
    explain(name, &tandem_runtime::error!(InvalidOperation, "no device of this platform supports the call"), None)
}
