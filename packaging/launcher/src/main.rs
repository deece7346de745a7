//! The `tandem` of a wheel or an archive. The command and the core library both need the whole compiler, so a package
//! has the command in the library, and is half the size.

use std::error::Error;
use std::ffi::c_void;
use std::process::ExitCode;

use tandem_shim::{CORE_FILE, Main};

fn find_main() -> Result<Main, Box<dyn Error>> {
    let prefix = std::env::current_exe()?.ancestors().nth(2).ok_or("the program is not in a `bin` folder")?.to_owned();
    let address = tandem_shim::core_symbol(&prefix.join("lib"), c"tandem_main")?;
    // SAFETY: the core gives the symbol this type.
    Ok(unsafe { std::mem::transmute::<*mut c_void, Main>(address) })
}

fn main() -> ExitCode {
    find_main().map(|main| main().into()).unwrap_or_else(|reason| {
        eprintln!("tandem: cannot load {CORE_FILE}: {reason}");
        ExitCode::FAILURE
    })
}
