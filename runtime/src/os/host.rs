//! What the machine offers.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::sync::LazyLock;
use std::{fs, thread};

use crate::settings::{self, Architecture};

/// What this process may use of the machine, within its affinity mask and container limits.
pub struct Host {
    pub cores: usize,
    pub memory: u64,
    pub last_cache_bytes: u64,
}

pub fn host() -> &'static Host {
    static HOST: LazyLock<Host> = LazyLock::new(|| {
        let groups = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
        let workers = settings::CPU_TBB_NUM_WORKERS.get().map_or(usize::MAX, |&workers| workers as usize);
        // The C library would give the sum over a whole package, of which a core reaches only a part.
        let cache = fs::read_to_string("/sys/devices/system/cpu/cpu0/cache/index3/size").ok();
        let cache_kilobytes = cache.and_then(|size| size.trim().strip_suffix('K')?.parse().ok());
        let installed = sysconf(libc::_SC_PHYS_PAGES) * sysconf(libc::_SC_PAGESIZE);
        Host {
            cores: thread::available_parallelism().map_or(1, usize::from).min(workers),
            memory: memory_limits(&groups, "/sys/fs/cgroup".as_ref()).fold(installed, u64::min),
            last_cache_bytes: cache_kilobytes.unwrap_or(8192) << 10,
        }
    });
    &HOST
}

/// The limits of the process's control groups and of all that contain them, in both versions of their layout.
fn memory_limits<'a>(groups: &'a str, root: &'a Path) -> impl Iterator<Item = u64> + 'a {
    let place = |line: &'a str| match line.split_once(':')?.1.split_once(":/")? {
        ("", group) => Some((root.to_owned(), group, "memory.max")),
        ("memory", group) => Some((root.join("memory"), group, "memory.limit_in_bytes")),
        _ => None,
    };
    groups.lines().filter_map(place).flat_map(|(root, group, file)| {
        let limit = move |group| fs::read_to_string(root.join(group).join(file)).ok()?.trim().parse().ok();
        Path::new(group).ancestors().filter_map(limit)
    })
}

pub(super) fn sysconf(name: libc::c_int) -> u64 {
    // SAFETY: sysconf takes any number.
    unsafe { libc::sysconf(name) }.max(0) as u64
}

pub struct Processor {
    pub name: String,
    pub megahertz: u32,
    pub cache_bytes: u64,
    pub vector_bytes: u32,
}

pub fn processor() -> &'static Processor {
    static PROCESSOR: LazyLock<Processor> = LazyLock::new(|| {
        // The first core's paragraph is enough, and the kernel takes long to write the others.
        let lines = fs::File::open("/proc/cpuinfo").into_iter().flat_map(|file| BufReader::new(file).lines());
        let lines: Vec<_> = lines.map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
        let field =
            |name| lines.iter().find(|line| line.starts_with(name))?.split_once(':').map(|(_, value)| value.trim());
        let number = |name| field(name)?.split([' ', '.']).next()?.parse::<u32>().ok();
        let has = |flag| field("flags").is_some_and(|flags| flags.split(' ').any(|known| known == flag));
        let allowed = settings::CPU_TARGET_ARCH.get().copied().unwrap_or(Architecture::Host);
        let units = [("avx512bw", Architecture::Avx512, 64), ("avx2", Architecture::Avx2, 32)];
        let widest = units.into_iter().find(|&(flag, architecture, _)| has(flag) && architecture <= allowed);
        Processor {
            name: field("model name").unwrap_or(std::env::consts::ARCH).to_owned(),
            megahertz: number("cpu MHz").unwrap_or(1000),
            cache_bytes: u64::from(number("cache size").unwrap_or(1024)) << 10,
            vector_bytes: widest.map_or(16, |(.., bytes)| bytes),
        }
    });
    &PROCESSOR
}

#[cfg(test)]
mod tests {
    use std::fs;

    #[test]
    fn the_limits_of_enclosing_control_groups_count() {
        let root = tempfile::tempdir().unwrap();
        let files = [("a/b/memory.max", "max"), ("a/memory.max", "7"), ("memory/memory.limit_in_bytes", "9")];
        for (name, limit) in files {
            fs::create_dir_all(root.path().join(name).parent().unwrap()).unwrap();
            fs::write(root.path().join(name), format!("{limit}\n")).unwrap();
        }
        let limits = super::memory_limits("3:cpu:/a\n2:memory:/outside\n0::/a/b\n", root.path());
        assert_eq!(Vec::from_iter(limits), [9, 7]);
    }
}
