//! Every setting. `tandem config` prints these rows, and a test holds `docs/settings.md` to them.

use std::sync::OnceLock;
use std::time::Duration;

use super::parse::{self, Architecture, Checks, DeviceKind};
use super::{About, DepthMode, Row, Setting};

/// Each row is: the prefix of the name, its rest, the type, the parser, the default and the meaning.
macro_rules! settings {
    ($($prefix:ident $name:ident: $ty:ty = $parse:expr, $default:literal, $meaning:literal;)*) => {
        $(
            #[doc = $meaning]
            pub static $name: Setting<$ty> = Setting {
                about: About {
                    name: concat!(stringify!($prefix), "_", stringify!($name)),
                    default: $default,
                    meaning: $meaning,
                },
                parse: $parse,
                value: OnceLock::new(),
            };
        )*

        pub static ALL: &[&dyn Row] = &[$(&$name),*];
    };
}

settings! {
    CL_CONFIG DEVICES: Vec<DeviceKind> = parse::devices, "cpu,fpga-emu",
        "Which of `cpu` and `fpga-emu` are offered. The first is the default device";
    CL_CONFIG CPU_TBB_NUM_WORKERS: u64 = parse::clamped::<1, { u32::MAX as i128 }>, "",
        "Threads that run work-groups, from 1 to the number of cores, which is the default. 1 runs groups in sequence";
    CL_CONFIG USE_VECTORIZER: bool = parse::switch, "True",
        "`False` gives scalar code";
    CL_CONFIG CPU_VECTORIZER_MODE: u16 = parse::width, "0",
        "Work-items in a vector: 0 chooses, 1 gives scalar code, and 4, 8, 16, 32 or 64 forces that width";
    CL_CONFIG CPU_TARGET_ARCH: Architecture = parse::one_of, "auto",
        "The newest instructions to use, if the processor has them: `skx`, `core-avx2`, `corei7-avx` or `corei7`. \
         The last two give scalar code";
    CL_CONFIG CPU_FORCE_WORK_GROUP_SIZE: Vec<i64> = parse::group_size, "",
        "Replaces the local size on the CPU device, as in `128` or `16,8,1`. Missing dimensions are 1, and extra ones \
         are ignored. A size that is negative, or above the global size or the maximum, gives \
         `CL_INVALID_WORK_GROUP_SIZE`";
    CL_CONFIG CPU_FORCE_MAX_WORK_GROUP_SIZE: u64 = parse::clamped::<8192, 67_108_864>, "8192",
        "The largest work-group on the CPU device, from 8192 to 67108864";
    CL_CONFIG CPU_FORCE_GLOBAL_MEM_SIZE: u64 = parse::size, "",
        "The size of global memory, which all allocations together then stay within. By default it is what the \
         machine or container has";
    CL_CONFIG CPU_FORCE_MAX_MEM_ALLOC_SIZE: u64 = parse::size, "",
        "The size of the largest allocation. By default it is a forced size of global memory, or else half the real one";
    CL_CONFIG CPU_FORCE_LOCAL_MEM_SIZE: u64 = parse::size, "256KB",
        "The size of local memory. The emulator reports it too, but allows 64 MB in any case";
    CL_CONFIG CPU_RT_LOOP_UNROLL_FACTOR: u64 = parse::clamped::<1, 16>, "",
        "Unrolls inner loops of unknown trip count by this factor, from 1 to 16. By default the compiler chooses";
    CL_CONFIG USE_FAST_RELAXED_MATH: bool = parse::switch, "False",
        "Builds all OpenCL C with `-cl-fast-relaxed-math`";
    CL_CONFIG CPU_STREAMING_ALWAYS: bool = parse::switch, "False",
        "Writes results past the caches whatever their size, not only when they outgrow them";
    CL_CONFIG ENABLE_PARALLEL_COPY: bool = parse::switch, "True",
        "Large copies and fills use all cores";
    CL_CONFIG USE_TRAPPING: bool = parse::switch, "False",
        "Idle workers spin rather than sleep";
    CL_CONFIG DUMP_BIN: bool = parse::switch, "False",
        "Writes each kernel's machine code to `KERNEL.N.bin` in the current folder";
    CL_CONFIG DUMP_DISASSEMBLY: bool = parse::switch, "False",
        "Writes its listing to `KERNEL.N.asm` in the current folder";
    CL_CONFIG LOG_FILE: String = parse::text, "",
        "A file that receives the reason for each failed call, and a copy of each warning";
    CL_CONFIG USER_LOGGER: String = parse::text, "",
        "Logs each API call with its arguments, result and duration, to `stderr` or to this file";
    CL_CONFIG USE_VTUNE: bool = parse::switch, "False",
        "Names kernels for `perf` and other profilers, in `/tmp/perf-PID.map`";
    CL_CONFIG USE_ITT_API: bool = parse::switch, "False",
        "Writes when each command was queued, submitted, running and complete to `tandem-trace-PID.json` in the \
         current folder, for Perfetto or Chrome";
    CL_CONFIG CPU_EMULATE_DEVICES: u64 = parse::clamped::<1, 255>, "1",
        "How many FPGA boards there are, from 1 to 255";
    CL_CONFIG CHANNEL_DEPTH_EMULATION_MODE: DepthMode = parse::depth_mode, "strict",
        "How deep channels are: `strict`, `default` or `ignore-depth`";
    CL_CONFIG STACK_DEFAULT_SIZE: u64 = parse::size_or_zero, "",
        "Not needed: private arrays of any size have memory of their own";
    CL_CONFIG STACK_EXTRA_SIZE: u64 = parse::size_or_zero, "",
        "Not needed, for the same reason";
    CL_CONFIG CPU_FORCE_PRIVATE_MEM_SIZE: u64 = parse::size_or_zero, "",
        "Not needed, for the same reason";
    CL_CONFIG AUTO_MEMORY: bool = parse::switch, "",
        "Not needed, for the same reason";
    CL_CONFIG CPU_EXPENSIVE_MEM_OPT: String = parse::text, "",
        "Not needed: the compiler always tells address spaces apart";
    CL_CONFIG TBB_VERSION: String = parse::text, "",
        "Not needed: Tandem does not use TBB";
    CL_CONFIG TBB_DLL_PATH: String = parse::text, "",
        "Not needed, for the same reason";
    TANDEM CACHE_SIZE: u64 = parse::size_or_zero, "512MB",
        "The most that the kernel cache holds. 0 turns it off";
    TANDEM CHECK: Checks = parse::one_of, "",
        "What kernels are checked for: `off`, `bounds` or `all`. By default the emulator checks bounds, and the CPU \
         device nothing";
    TANDEM FINDINGS: String = parse::text, "",
        "A file that receives a line for each finding of the checks";
    TANDEM LOG: String = parse::text, "",
        "Like `CL_CONFIG_LOG_FILE`, but may also be `stderr`";
    TANDEM PLATFORM_NAME: String = parse::text, "",
        "Renames the platform that has the emulator";
    TANDEM STALL_TIMEOUT: Duration = parse::seconds, "0",
        "Fails kernels that have all been stalled for this many seconds while the host waits. With 0 there is only a \
         warning";
    TANDEM SEED: u64 = parse::number, "",
        "A number that picks another legal order of FPGA kernels";
    TANDEM TUNING: bool = parse::switch, "True",
        "Whether kernels that have run for long are compiled again for their arguments, and other tiles are timed";
    TANDEM BOARD: String = parse::text, "",
        "Times FPGA kernels as on this board, so that event profiling gives modelled time: `a10`, `s10`, `agilex7` or \
         the path of a board file";
    TANDEM RUN_FOLDER: String = parse::text, "",
        "Where a timed process leaves its results for `tandem run`, which sets this";
    TANDEM ENGINE: String = parse::text, "",
        "What runs kernels: `avx512`, `avx2`, `cranelift` or `interpreter`, and perhaps a tile, as in `avx2:16x2`";
    TANDEM DUMP: String = parse::text, "",
        "A folder that receives each kernel's final IR and machine code";
}
