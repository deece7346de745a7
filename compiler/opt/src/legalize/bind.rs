//! Ties a job to the calling convention of [`crate::abi`]: arguments, sizes, symbols and memory all get addresses.

use cranelift_entity::{EntityRef, SecondaryMap};
use tandem_ir::{
    BinaryOp, Builder, Cast, Condition, Function, GlobalId, Kernel, Module, Node, Op, ParamKind, Query, Rewrite, Slot,
    Space, Type, Value,
};

use crate::abi::{ALIGNMENT, MARGIN, argument_offsets, word};
use crate::analysis::uses;
use crate::edit::variables::map_uses;

/// How much of an arena a job needs, apart from local arguments.
#[derive(Clone, Copy, Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct ArenaSize {
    pub private_bytes: u64,
    pub local_bytes: u64,
}

pub fn bind(func: &mut Function, module: &Module, kernel: &Kernel) -> ArenaSize {
    let old_params = std::mem::take(&mut func[Function::ENTRY].params);
    let [launch, job, arena] = [(); 3].map(|()| func.add_param(Function::ENTRY, Type::PTR));
    let mut binder = Binder {
        module,
        launch,
        arena,
        size: ArenaSize::default(),
        slots: SecondaryMap::new(),
        locals: SecondaryMap::new(),
    };
    binder.lay_out(func);

    let code = std::mem::take(&mut func[Function::ENTRY].insts);
    let mut b = Builder::new(func, Function::ENTRY);
    let offsets = argument_offsets(kernel);
    for (index, param) in old_params.into_iter().enumerate() {
        let value = match kernel.params.get(index).map(|param| &param.kind) {
            None => read(&mut b, Type::I64, job, 8 * (index - kernel.params.len())),
            Some(ParamKind::Bytes { .. }) => b.ptr_offset(launch, offsets[index] as i64),
            Some(ParamKind::Pointer(Space::Local)) => {
                let offset = read(&mut b, Type::I64, launch, offsets[index]);
                b.ptr_add(arena, offset)
            }
            Some(_) => {
                let ty = b.ty(param);
                read(&mut b, ty, launch, offsets[index])
            }
        };
        b.func.replace(param, value);
    }
    func[Function::ENTRY].insts.extend(code);
    for block in func.reverse_postorder() {
        map_uses(func, block, |b, value| binder.address(b, value));
    }
    func.rewrite(|b, _, node| binder.instruction(b, node));
    func.slots.clear();
    binder.size
}

fn read(b: &mut Builder, ty: Type, start: Value, offset: usize) -> Value {
    let address = b.ptr_offset(start, offset as i64);
    b.load(Space::Constant, ty, address)
}

struct Binder<'m> {
    module: &'m Module,
    launch: Value,
    arena: Value,
    size: ArenaSize,
    slots: SecondaryMap<Slot, Option<i64>>,
    locals: SecondaryMap<GlobalId, Option<i64>>,
}

impl Binder<'_> {
    fn lay_out(&mut self, func: &Function) {
        // Whole vectors should not straddle cache lines.
        let alignment = |size: u64, align: u32| size.clamp(1, 64).next_power_of_two().max(align.into());
        let ArenaSize { private_bytes, local_bytes } = &mut self.size;
        for value in func.reverse_postorder().into_iter().flat_map(|block| uses(func, block)) {
            match func[value].op {
                Op::Slot(slot) if self.slots[slot].is_none() => {
                    let data = &func.slots[slot];
                    let end = private_bytes.saturating_add(data.size).saturating_add(MARGIN).min(i64::MAX as u64 / 2);
                    *private_bytes = end.next_multiple_of(alignment(data.size, data.align));
                    self.slots[slot] = Some(-(*private_bytes as i64));
                }
                Op::Global(id) if self.module.globals[id].space == Space::Local && self.locals[id].is_none() => {
                    let global = &self.module.globals[id];
                    let start = local_bytes.next_multiple_of(alignment(global.size, global.align));
                    *local_bytes = (start + MARGIN).saturating_add(global.size).min(i64::MAX as u64 / 2);
                    self.locals[id] = Some(start as i64);
                }
                _ => {}
            }
        }
        *local_bytes = local_bytes.next_multiple_of(ALIGNMENT);
    }

    fn word(&self, b: &mut Builder, ty: Type, word: usize) -> Value {
        read(b, ty, self.launch, 8 * word)
    }

    fn symbol(&self, b: &mut Builder, index: usize) -> Value {
        let table = self.word(b, Type::PTR, word::SYMBOLS);
        read(b, Type::PTR, table, 8 * index)
    }

    fn address(&self, b: &mut Builder, value: Value) -> Value {
        let offset = match b.func[value].op {
            Op::Slot(slot) => self.slots[slot],
            Op::Global(id) if self.locals[id].is_none() => return self.symbol(b, id.index()),
            Op::Global(id) => self.locals[id],
            _ => None,
        };
        offset.map_or(value, |offset| b.ptr_offset(self.arena, offset))
    }

    fn instruction(&self, b: &mut Builder, node: &Node) -> Rewrite {
        let target = match node.op {
            Op::Query(query, dimension) => return Rewrite::With(self.query(b, query, dimension.into())),
            Op::IsSpace(space) => return Rewrite::With(self.is_space(b, space, node.args[0])),
            Op::Copy(..) => self.word(b, Type::PTR, word::MEMMOVE),
            Op::Fill(_) => self.word(b, Type::PTR, word::MEMSET),
            Op::Host { function, .. } => self.symbol(b, self.module.globals.len() + function.index()),
            _ => return Rewrite::Keep,
        };
        let as_word = |&arg: &Value| {
            if b.ty(arg).is_ptr() {
                return arg;
            }
            let bits = b.cast(Cast::Bitcast, b.ty(arg).as_int(), arg);
            b.resize(Type::I64, bits, false)
        };
        let args: Vec<_> = [target].into_iter().chain(node.args.iter().map(as_word)).collect();
        let result = b.push(Op::CallIndirect, Type::I64, &args);
        Rewrite::With(match node.ty {
            Type::VOID => return Rewrite::Remove,
            Type::BOOL => {
                let bit = b.binary_const(BinaryOp::And, result, 1);
                b.compare_const(Condition::Ne, bit, 0)
            }
            ty => {
                let bits = b.resize(ty.as_int(), result, false);
                b.cast(Cast::Bitcast, ty, bits)
            }
        })
    }

    fn query(&self, b: &mut Builder, query: Query, dimension: usize) -> Value {
        let word = match query {
            Query::GlobalSize => word::GLOBAL_SIZE + dimension,
            Query::NumGroups => word::NUM_GROUPS + dimension,
            Query::GlobalOffset => word::GLOBAL_OFFSET + dimension,
            Query::WorkDim => word::WORK_DIM,
            Query::DeviceState => word::DEVICE_STATE,
            // A device that replicates kernels has answered this one, and the job's loops all others.
            _ => return b.constant(Type::I64, 0),
        };
        self.word(b, Type::I64, word)
    }

    fn is_space(&self, b: &mut Builder, space: Space, pointer: Value) -> Value {
        let [address, arena] = [pointer, self.arena].map(|pointer| b.cast(Cast::Bitcast, Type::I64, pointer));
        let (private, local) =
            (b.constant(Type::I64, self.size.private_bytes), self.word(b, Type::I64, word::LOCAL_BYTES));
        let below = b.binary(BinaryOp::Sub, arena, private);
        let (start, size) = match space {
            Space::Local => (arena, local),
            Space::Private => (below, private),
            _ => (below, b.binary(BinaryOp::Add, private, local)),
        };
        let offset = b.binary(BinaryOp::Sub, address, start);
        let is_inside = b.compare(Condition::ULt, offset, size);
        if matches!(space, Space::Local | Space::Private) { is_inside } else { b.not(is_inside) }
    }
}
