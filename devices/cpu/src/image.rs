//! A program's variables in memory, and the addresses of the host functions that it calls.

use std::sync::{Arc, OnceLock};

use tandem_ir::{Global, GlobalId, HostFn, Module, Space};
use tandem_runtime::cache::Key;
use tandem_runtime::os::Allocation;

use crate::Engine;

pub struct Image {
    module: Arc<Module>,
    key: OnceLock<Key>,
    pub(crate) engine: Engine,
    /// The address of each global, and then of each host function.
    symbols: Vec<usize>,
    _memory: Allocation,
}

impl Image {
    pub fn new(module: Arc<Module>) -> Result<Arc<Self>, String> {
        Self::with_engine(module, Engine::from_environment()?)
    }

    pub fn with_engine(module: Arc<Module>, engine: Engine) -> Result<Arc<Self>, String> {
        let is_stored = |global: &Global| global.space != Space::Local;
        let (mut size, mut align) = (0usize, 1);
        let place = |global: &Global| {
            align = align.max(global.align.next_power_of_two() as usize);
            let start = size.checked_next_multiple_of(global.align.next_power_of_two() as usize).unwrap_or(size);
            size = start.saturating_add(if is_stored(global) { global.size as usize } else { 0 });
            start
        };
        let offsets: Vec<_> = module.globals.values().map(place).collect();
        let memory = Allocation::new(size, align).ok_or(format!("no memory for {size} bytes of program variables"))?;
        let mut symbols: Vec<_> = offsets.iter().map(|offset| memory.address() + offset).collect();
        for (global, &address) in module.globals.values().zip(&symbols).filter(|(global, _)| is_stored(global)) {
            // SAFETY: the layout above gave the variable these bytes, and nothing else knows them yet.
            let bytes = unsafe { std::slice::from_raw_parts_mut(address as *mut u8, global.size as usize) };
            bytes[..global.init.len()].copy_from_slice(&global.init);
            for relocation in &global.relocations {
                let word =
                    bytes[relocation.offset as usize..].first_chunk_mut().expect("the verifier checked the offset");
                *word = usize::from_le_bytes(*word)
                    .wrapping_add(symbols[relocation.target.as_u32() as usize])
                    .to_le_bytes();
            }
        }
        for name in module.host_functions.values() {
            let function = tandem_services::lookup(name).ok_or_else(|| format!("`{name}` is not a known built-in"))?;
            symbols.push(function as usize);
        }
        Ok(Arc::new(Self { module, key: OnceLock::new(), engine, symbols, _memory: memory }))
    }

    pub fn module(&self) -> &Arc<Module> {
        &self.module
    }

    /// Stands for the module in the keys of the cache.
    pub(crate) fn key(&self) -> Key {
        *self.key.get_or_init(|| Key::of(&*self.module))
    }

    /// Where a variable that is not in local memory lives.
    pub fn address_of(&self, global: GlobalId) -> usize {
        self.symbols[global.as_u32() as usize]
    }

    pub(crate) fn host_function(&self, function: HostFn) -> usize {
        self.symbols[self.module.globals.len() + function.as_u32() as usize]
    }

    pub(crate) fn symbol_table(&self) -> usize {
        self.symbols.as_ptr() as usize
    }
}
