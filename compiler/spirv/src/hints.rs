//! Hardware hints, under the names that Intel's OpenCL C gives them.

use rustc_hash::FxHashMap;
use spirv::{Decoration as D, LoopControl as L};
use tandem_ir::{Hint, HintArg, LoopHints, Unroll};

use crate::Id;
use crate::decorations::Decorations;
use crate::words::strings;

pub fn numbers(name: &str, numbers: &[u32]) -> Hint {
    Hint { name: name.to_owned(), args: numbers.iter().map(|&number| HintArg::Int(number.into())).collect() }
}

fn decoration_name(decoration: D) -> Option<&'static str> {
    Some(match decoration {
        D::RegisterALTERA => "register",
        D::MemoryALTERA => "memory",
        D::NumbanksALTERA => "numbanks",
        D::BankwidthALTERA => "bankwidth",
        D::MaxPrivateCopiesALTERA => "private_copies",
        D::SinglepumpALTERA => "singlepump",
        D::DoublepumpALTERA => "doublepump",
        D::MaxReplicatesALTERA => "max_replicates",
        D::SimpleDualPortALTERA => "simple_dual_port",
        D::TrueDualPortALTERA => "true_dual_port",
        D::MergeALTERA => "merge",
        D::BankBitsALTERA => "bank_bits",
        D::ForcePow2DepthALTERA => "force_pow2_depth",
        D::StridesizeALTERA => "stride_size",
        D::WordsizeALTERA => "word_size",
        D::StallEnableALTERA => "use_stall_enable_clusters",
        D::StallFreeALTERA => "stall_free",
        D::FuseLoopsInFunctionALTERA => "loop_fuse",
        D::MathOpDSPModeALTERA => "dsp_mode",
        D::InitiationIntervalALTERA => "ii",
        D::MaxConcurrencyALTERA => "max_concurrency",
        D::PipelineEnableALTERA => "pipelined",
        D::BufferLocationALTERA => "buffer_location",
        D::ConduitKernelArgumentALTERA => "conduit",
        D::RegisterMapKernelArgumentALTERA => "register_map",
        D::StableKernelArgumentALTERA => "stable",
        D::MMHostInterfaceAddressWidthALTERA => "awidth",
        D::MMHostInterfaceDataWidthALTERA => "dwidth",
        D::MMHostInterfaceLatencyALTERA => "latency",
        D::MMHostInterfaceReadWriteModeALTERA => "read_write_mode",
        D::MMHostInterfaceMaxBurstALTERA => "maxburst",
        D::MMHostInterfaceWaitRequestALTERA => "wait_request",
        _ => return None,
    })
}

/// The hints on a variable, parameter or function.
pub fn of(decorations: &Decorations, id: Id) -> Vec<Hint> {
    let mut hints = Vec::new();
    for (kind, operands) in decorations.all(id) {
        let Some(decoration) = D::from_u32(kind) else { continue };
        match (decoration, decoration_name(decoration)) {
            (D::UserSemantic, _) => strings(operands).for_each(|text| hints.extend(annotations(&text))),
            (D::MemoryALTERA | D::MergeALTERA, Some(name)) => {
                hints.push(Hint { name: name.to_owned(), args: strings(operands).map(HintArg::Text).collect() });
            }
            (_, name) => hints.extend(name.map(|name| numbers(name, operands))),
        }
    }
    hints
}

/// Reads DPC++'s annotations, such as `{memory:DEFAULT}{numbanks:4}`.
fn annotations(text: &str) -> impl Iterator<Item = Hint> {
    text.split_terminator('}').filter_map(|item| {
        let mut fields = item.strip_prefix('{')?.split([':', ',']);
        let name = fields.next()?;
        let name = name.parse().ok().and_then(D::from_u32).and_then(decoration_name).unwrap_or(name).to_owned();
        let argument = |field: &str| field.parse().map_or_else(|_| HintArg::Text(field.to_owned()), HintArg::Int);
        Some(Hint { name, args: fields.map(|field| argument(field.trim_matches('"'))).collect() })
    })
}

/// Reads a loop control, whose operands follow in the order of its bits.
pub fn of_loop(control: u32, mut operands: &[u32], names: &FxHashMap<Id, String>) -> LoopHints {
    let mut result = LoopHints::default();
    for bit in L::from_bits_truncate(control) {
        let count = match bit {
            L::UNROLL | L::DONT_UNROLL | L::DEPENDENCY_INFINITE | L::NO_FUSION_ALTERA => 0,
            L::DEPENDENCY_ARRAY_ALTERA => 1 + 2 * operands.first().map_or(0, |&pairs| pairs as usize),
            // The least, the greatest and the mean count, of 64 bits each.
            L::LOOP_COUNT_ALTERA => 6,
            _ => 1,
        };
        let Some(own) = operands.split_off(..count) else { break };
        let (name, args) = match bit {
            L::UNROLL | L::DONT_UNROLL | L::PARTIAL_COUNT => {
                let factor = own.first().copied().or((bit == L::DONT_UNROLL).then_some(1));
                result.unroll = factor.map_or(Unroll::Full, |factor| Unroll::By(factor.max(1)));
                continue;
            }
            L::DEPENDENCY_INFINITE | L::DEPENDENCY_LENGTH => ("ivdep", own),
            L::DEPENDENCY_ARRAY_ALTERA => {
                let pairs = own[1..].as_chunks().0.iter();
                result.hints.extend(pairs.map(|&[array, distance]| ivdep(array, distance, names)));
                continue;
            }
            L::INITIATION_INTERVAL_ALTERA => ("ii", own),
            L::MAX_CONCURRENCY_ALTERA => ("max_concurrency", own),
            L::PIPELINE_ENABLE_ALTERA if own == [0] => ("disable_loop_pipelining", &[][..]),
            L::LOOP_COALESCE_ALTERA => ("loop_coalesce", own),
            L::MAX_INTERLEAVING_ALTERA => ("max_interleaving", own),
            L::SPECULATED_ITERATIONS_ALTERA => ("speculated_iterations", own),
            L::NO_FUSION_ALTERA => ("nofusion", own),
            L::MAX_REINVOCATION_DELAY_ALTERA => ("max_reinvocation_delay", own),
            _ => continue,
        };
        result.hints.push(numbers(name, args));
    }
    result
}

/// A promise about one array. A distance of 0 stands for any.
fn ivdep(array: Id, distance: u32, names: &FxHashMap<Id, String>) -> Hint {
    let mut hint = numbers("ivdep", if distance == 0 { &[] } else { std::slice::from_ref(&distance) });
    hint.args.insert(0, HintArg::Text(names.get(&array).cloned().unwrap_or_else(|| format!("%{array}"))));
    hint
}
