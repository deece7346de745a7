//! Objects: where they are, and how they are read and written.

use smallvec::SmallVec;
use tandem_ir::{BinaryOp, Global, Mem, SlotData, Space, Value, Var};

use super::{Lowerer, lanes_of, types_of};
use crate::ast::{Expr, ExprKind, Variable};
use crate::emit::Lanes;
use crate::hints;
use crate::types::{Qualifiers, Type};

#[derive(Clone, Copy)]
pub struct Address {
    pub pointer: Value,
    pub mem: Mem,
}

#[derive(Clone)]
pub enum Place {
    Memory(Address),
    /// A variable that never changes is just its value.
    Fixed(Lanes),
    /// One variable for each lane.
    Registers(SmallVec<[Var; 4]>),
    /// Lanes of a vector, each a place of its own. `None` is the fourth lane of a vector of three.
    Lanes(Vec<Option<Place>>),
    /// The lane of a vector that a value picks.
    Picked(Vec<Option<Place>>, Value),
}

pub fn mem(qualifiers: Qualifiers) -> Mem {
    Mem { space: qualifiers.space(), volatile: qualifiers.is_volatile }
}

pub fn lives_in_registers(variable: &Variable) -> bool {
    let ty = variable.ty.get();
    variable.global.is_none() && !(variable.is_addressed.get() || ty.ty.is_aggregate() || ty.qualifiers.is_volatile)
}

fn element(ty: Type) -> Type {
    ty.shape().map_or(ty, |shape| Type::Scalar(shape.number))
}

impl<'a> Lowerer<'a, '_> {
    pub(super) fn variable(&mut self, variable: &'a Variable<'a>) -> Place {
        let ty = variable.ty.get();
        let in_memory = |pointer| Place::Memory(Address { pointer, mem: mem(ty.qualifiers) });
        if let Some(id) = variable.global {
            return in_memory(self.emit.global(id));
        }
        let func = &mut *self.emit.code.func;
        let create = || match lives_in_registers(variable) {
            true => {
                let vars: SmallVec<_> = types_of(ty.ty).map(|lane| func.vars.push(lane)).collect();
                if variable.initializer.get().is_none() {
                    func.unset.extend(vars.iter().map(|&var| (var, variable.name.to_owned())));
                }
                Place::Registers(vars)
            }
            false => in_memory(func.add_slot(SlotData {
                name: variable.name.to_owned(),
                size: ty.ty.size().unwrap_or(0),
                align: ty.align(),
                pos: self.sources.pos(variable.span.at),
                hints: hints::lower(variable.attributes),
            })),
        };
        self.places.entry(variable).or_insert_with(create).clone()
    }

    /// Gives a scalar or vector variable its first value, at a point that may or may not dominate all its uses.
    pub(super) fn define(&mut self, variable: &'a Variable<'a>, lanes: Lanes, dominates: bool) {
        if dominates && lives_in_registers(variable) && !variable.is_assigned.get() {
            self.places.insert(variable, Place::Fixed(lanes));
        } else {
            let place = self.variable(variable);
            self.store(&place, variable.ty.get().ty, &lanes);
        }
    }

    pub(super) fn temporary(&mut self, ty: Type) -> Address {
        let pointer = self.emit.code.func.add_slot(SlotData::temporary(ty.size().unwrap_or(0), ty.align()));
        Address { pointer, mem: Space::Private.into() }
    }

    pub(super) fn place(&mut self, expr: Expr<'a>) -> Place {
        match expr.kind {
            ExprKind::Variable(variable) => self.variable(variable),
            ExprKind::CompoundLiteral(variable) => {
                if variable.global.is_none() {
                    self.initialize(variable);
                }
                self.variable(variable)
            }
            ExprKind::Swizzle(vector, picked) => {
                let whole = self.place(vector);
                let mut lanes: Vec<_> = picked.iter().map(|&lane| self.lane(&whole, vector.ty, lane.into())).collect();
                if let [Some(_)] = lanes[..] { lanes.remove(0).unwrap_or(whole) } else { Place::Lanes(lanes) }
            }
            ExprKind::Lane(vector, index) => {
                let (whole, index) = (self.place(vector), self.scalar(index));
                self.picked_lane(&whole, vector.ty, index)
            }
            _ => Place::Memory(self.object(expr)),
        }
    }

    fn lane(&mut self, vector: &Place, ty: Type, lane: usize) -> Option<Place> {
        match vector {
            _ if lane >= lanes_of(ty).1 => None,
            Place::Memory(address) => Some(Place::Memory(self.part(*address, lane as u64 * element(ty).size()?))),
            Place::Fixed(lanes) => Some(Place::Fixed(Lanes::from_slice(&lanes[lane..=lane]))),
            Place::Registers(vars) => Some(Place::Registers(SmallVec::from_slice(&vars[lane..=lane]))),
            Place::Lanes(lanes) | Place::Picked(lanes, _) => lanes[lane].clone(),
        }
    }

    fn picked_lane(&mut self, vector: &Place, ty: Type, index: Value) -> Place {
        let count = lanes_of(ty).1;
        let Place::Memory(Address { pointer, mem }) = *vector else {
            return Place::Picked((0..count).map(|lane| self.lane(vector, ty, lane)).collect(), index);
        };
        let inside = self.emit.code.binary_const(BinaryOp::And, index, count.next_power_of_two() as u64 - 1);
        let pointer = self.emit.element(pointer, inside, element(ty).size().unwrap_or(0) as i64);
        Place::Memory(Address { pointer, mem })
    }

    pub(super) fn part(&mut self, whole: Address, offset: u64) -> Address {
        Address { pointer: self.emit.code.ptr_offset(whole.pointer, offset as i64), ..whole }
    }

    /// The address of an object in memory, or of a value that is a struct.
    pub(super) fn object(&mut self, expr: Expr<'a>) -> Address {
        let mem = mem(expr.object.unwrap_or_default());
        let pointer = match expr.kind {
            ExprKind::Variable(_) | ExprKind::CompoundLiteral(_) => match self.place(expr) {
                Place::Memory(address) => return address,
                _ => unreachable!("a variable whose address is taken lives in memory"),
            },
            ExprKind::Load(object) => return self.object(object),
            ExprKind::Member(whole, offset) => {
                let whole = self.object(whole);
                let mem = Mem { volatile: whole.mem.volatile || mem.volatile, ..whole.mem };
                return self.part(Address { mem, ..whole }, offset);
            }
            ExprKind::Assign(target, value) => {
                let (source, target) = (self.object(value), self.object(target));
                self.at(expr.span);
                self.copy(target, source, expr.ty);
                return target;
            }
            ExprKind::Sequence(statements, last) => {
                self.statements(statements);
                return self.object(last);
            }
            ExprKind::Conditional(condition, yes, no) => {
                let result = self.temporary(expr.ty);
                self.choose(condition, [yes, no], Type::Void, |this, side| {
                    let source = this.object(side);
                    this.copy(result, source, side.ty);
                    Lanes::new()
                });
                return result;
            }
            ExprKind::String(bytes) => self.string(bytes),
            ExprKind::Deref(pointer) => self.scalar(pointer),
            _ => self.scalar(expr),
        };
        Address { pointer, mem }
    }

    fn string(&mut self, bytes: &'a [u8]) -> Value {
        let text = || Global { size: bytes.len() as u64 + 1, init: bytes.to_vec(), ..Global::default() };
        let id = *self.symbols.strings.entry(bytes).or_insert_with(|| self.emit.module.globals.push(text()));
        self.emit.global(id)
    }

    pub(super) fn copy(&mut self, to: Address, from: Address, ty: Type) {
        self.emit.code.copy((to.mem, to.pointer), (from.mem, from.pointer), ty.size().unwrap_or(0));
    }

    pub(super) fn read(&mut self, Address { pointer, mem }: Address, ty: Type) -> Lanes {
        match ty.shape() {
            Some(shape) => {
                self.read_constant(mem, shape, pointer).unwrap_or_else(|| self.emit.load_lanes(mem, shape, pointer))
            }
            None => types_of(ty).map(|ty| self.emit.code.load(mem, ty, pointer)).collect(),
        }
    }

    pub(super) fn load(&mut self, place: &Place, ty: Type) -> Lanes {
        match place {
            Place::Memory(address) => self.read(*address, ty),
            Place::Fixed(lanes) => lanes.clone(),
            Place::Registers(vars) => vars.iter().map(|&var| self.emit.code.get(var)).collect(),
            Place::Lanes(lanes) => self.load_each(lanes, element(ty)),
            Place::Picked(lanes, index) => {
                let lanes = self.load_each(lanes, ty);
                Lanes::from_slice(&[self.emit.pick(&lanes, *index)])
            }
        }
    }

    fn load_each(&mut self, lanes: &[Option<Place>], element: Type) -> Lanes {
        let load = |lane: &Option<Place>| match lane {
            Some(place) => self.load(place, element)[0],
            None => self.emit.code.func.undef(lanes_of(element).0),
        };
        lanes.iter().map(load).collect()
    }

    pub(super) fn store(&mut self, place: &Place, ty: Type, values: &[Value]) {
        match (place, ty.shape()) {
            (Place::Memory(to), Some(shape)) => self.emit.store_lanes(to.mem, shape.number, to.pointer, values),
            (Place::Memory(to), None) => self.emit.code.store(to.mem, to.pointer, values[0]),
            (Place::Registers(vars), _) => {
                vars.iter().zip(values).for_each(|(&var, &value)| self.emit.code.set(var, value))
            }
            (Place::Fixed(_), _) => unreachable!("the checker notes every assignment"),
            (Place::Lanes(lanes), _) => self.store_each(lanes, element(ty), values),
            (Place::Picked(lanes, index), _) => {
                let old = self.load_each(lanes, ty);
                let new = self.emit.replace_lane(&old, *index, values[0]);
                self.store_each(lanes, ty, &new);
            }
        }
    }

    fn store_each(&mut self, lanes: &[Option<Place>], element: Type, values: &[Value]) {
        for (place, &value) in lanes.iter().zip(values) {
            place.iter().for_each(|place| self.store(place, element, &[value]));
        }
    }
}
