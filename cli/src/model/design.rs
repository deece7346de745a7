//! Builds the file that `tandem report` or `tandem graph` is given.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use tandem_cpu::CpuDevice;
use tandem_ir::Module;
use tandem_runtime::description::{self, Description};
use tandem_runtime::device::{Device, DeviceProgram};

use crate::source;

#[derive(clap::Args)]
pub struct Design {
    /// OpenCL C, SPIR-V or an .aocx
    file: PathBuf,
    /// Define a macro
    #[arg(short = 'D', value_name = "NAME[=VALUE]")]
    defines: Vec<String>,
    /// Look for headers here
    #[arg(short = 'I', value_name = "DIR")]
    includes: Vec<String>,
    /// Other build options
    #[arg(long, value_name = "TEXT", default_value = "", hide_default_value = true, allow_hyphen_values = true)]
    options: String,
}

/// Takes the emulator's dialect, but prepares nothing for a run.
struct Reader;

impl Device for Reader {
    fn description(&self) -> &'static Description {
        &description::FPGA_EMULATOR
    }

    fn load(&self, module: Arc<Module>) -> Result<Arc<dyn DeviceProgram>, String> {
        CpuDevice::default().load(module)
    }
}

impl Design {
    pub fn build(&self) -> Result<Arc<Module>> {
        let device: Arc<dyn Device> = Arc::new(Reader);
        let lists = [("-D", &self.defines), ("-I", &self.includes)];
        let listed: String =
            lists.iter().flat_map(|(name, values)| values.iter().map(|value| source::option(name, value))).collect();
        let program = source::program(&self.file, &device)?;
        // As the FPGA compiler defines them.
        let macros = "-DINTELFPGA_CL=1 -DALTERA_CL=1";
        program
            .build(&device, &format!("{macros} {}{listed}{}", self.options, source::include_folder_of(&self.file)))?;
        eprint!("{}", program.state(&device)?.log);
        Ok(program.executables()?[0].module.clone())
    }
}
