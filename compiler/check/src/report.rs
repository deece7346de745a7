//! The places where code may report a fault, and the calls that do it.

use tandem_ir::{BinaryOp, Block, Builder, ChannelId, Op, Pos, Query, Space, Terminator, Type, Value};

use crate::Device;
use crate::abi::word;
use crate::origins::{Object, Origins};

/// What went wrong. The numbers that come with a report are named in brackets.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Fault {
    /// `[offset, bytes, the object's size]`
    Load,
    /// As [`Fault::Load`]. A store that lies inside its object was refused because that is read-only.
    Store,
    /// As [`Fault::Load`], for a store that no register takes.
    DroppedStore,
    /// `[index]`
    ChannelIndex(ChannelId),
    /// The value may come from these variables.
    Uninitialized(Use, Vec<String>),
    /// `[offset, the other work-item's number in the group]`, which is beyond the group if it is not known.
    Race { own: Touch, other: Touch },
    /// `[the number in the group of a work-item that is elsewhere]`
    Barrier,
    /// `[offset, iterations since the store]`
    Dependence { object: String, promised_at: Pos, safelen: Option<u64> },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Use {
    Branch,
    Address,
    Store,
    Channel,
    Print,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Touch {
    Write,
    Read,
    Atomic,
}

pub struct Site {
    pub pos: Pos,
    pub fault: Fault,
}

#[derive(Default)]
pub struct Sites {
    pub all: Vec<Site>,
    /// How to speak of each object. The inputs come first.
    pub objects: Vec<String>,
}

pub struct Reporter<'a> {
    pub device: &'a Device<'a>,
    pub sites: Sites,
}

pub fn cold_block(b: &mut Builder) -> Block {
    let block = b.func.add_block();
    b.func[block].cold = true;
    block
}

/// Runs `body`, out of line, if a condition holds.
pub fn rarely(b: &mut Builder, holds: Value, body: impl FnOnce(&mut Builder)) {
    tandem_opt::when(b, holds, |b| {
        b.func[b.block].cold = true;
        body(b);
    });
}

/// Numbers a point row by row, given the queries for its coordinates and for the sizes.
pub fn linear_id(b: &mut Builder, id: impl Fn(&mut Builder, u8) -> Value, size: Query) -> Value {
    let outermost = id(b, 2);
    [1, 0].into_iter().fold(outermost, |outer, dimension| {
        let (size, id) = (b.query(size, dimension), id(b, dimension));
        let before = b.binary(BinaryOp::Mul, outer, size);
        b.binary(BinaryOp::Add, before, id)
    })
}

impl<'a> Reporter<'a> {
    pub fn new(device: &'a Device<'a>) -> Self {
        Self { device, sites: Sites::default() }
    }

    /// Gives the number of the first object.
    pub fn name_objects(&mut self, origins: &Origins) -> usize {
        self.sites.objects.extend(origins.objects.iter().map(Object::label));
        self.sites.objects.len() - origins.objects.len()
    }

    pub fn word_address(&self, b: &mut Builder, word: usize) -> Value {
        let state = (self.device.state)(b);
        b.ptr_offset(state, 8 * word as i64)
    }

    pub fn word(&self, b: &mut Builder, ty: Type, word: usize) -> Value {
        let address = self.word_address(b, word);
        b.load(Space::Constant, ty, address)
    }

    pub fn call(&self, b: &mut Builder, function: usize, result: Type, args: &[Value]) -> Value {
        let first = [function, word::OWNER].map(|word| self.word(b, Type::PTR, word));
        b.push(Op::CallIndirect, result, &[&first, args].concat())
    }

    /// A site at the builder's position.
    pub fn add_site(&mut self, b: &Builder, fault: Fault) -> u64 {
        self.sites.all.push(Site { pos: b.pos, fault });
        self.sites.all.len() as u64 - 1
    }

    pub fn report(&mut self, b: &mut Builder, fault: Fault, object: Option<Value>, numbers: &[Value]) {
        let site = self.add_site(b, fault);
        let object = object.unwrap_or_else(|| b.constant(Type::I64, 0));
        let upper = b.binary_const(BinaryOp::Shl, object, 32);
        let site = b.binary_const(BinaryOp::Or, upper, site);
        self.report_at(b, site, numbers);
    }

    pub fn report_at(&self, b: &mut Builder, site: Value, numbers: &[Value]) {
        let from_start = |b: &mut Builder, dimension| {
            let [id, start] = [Query::GlobalId, Query::GlobalOffset].map(|query| b.query(query, dimension));
            b.binary(BinaryOp::Sub, id, start)
        };
        let mut args = vec![site, linear_id(b, from_start, Query::GlobalSize)];
        args.extend(numbers.iter().map(|&number| b.resize(Type::I64, number, false)));
        self.call(b, word::REPORT, Type::VOID, &args);
    }

    /// Reports if a condition holds, and goes on.
    pub fn report_if(&mut self, b: &mut Builder, holds: Value, fault: Fault, object: Option<Value>, numbers: &[Value]) {
        rarely(b, holds, |b| self.report(b, fault, object, numbers));
    }

    pub fn stop(&self, b: &mut Builder) {
        (self.device.on_stop)(b);
        b.terminate(Terminator::Stop);
    }
}
