//! What straight-line code knows about memory, so that a load can reuse an earlier load or store.

use smallvec::SmallVec;
use tandem_ir::{Function, Op, Value};

use crate::analysis::memory::{Objects, Place, places, synchronizes};
use crate::facts::Facts;

/// Older entries are forgotten, which keeps long blocks linear.
const CAPACITY: usize = 32;

#[derive(Clone, Default)]
pub(super) struct Known {
    contents: SmallVec<[(Place, Value); 4]>,
}

impl Known {
    /// Takes note of an instruction. For a load, gives a value with the same bits if there is one.
    pub fn visit(&mut self, func: &Function, facts: &Facts, objects: &Objects, inst: Value) -> Option<Value> {
        let node = &func[inst];
        let places = places(func, node);
        let synchronizes = synchronizes(node.op);
        if synchronizes {
            self.contents.retain(|(known, _)| objects.is_sheltered(func, *known));
        }
        for &place in places.iter().filter(|place| place.is_written) {
            self.contents.retain(|(known, _)| !objects.may_overlap(func, facts, *known, place));
        }
        let content = match (node.op, &node.args[..]) {
            _ if synchronizes => return None,
            (Op::Load(_), &[address]) => {
                let has_same_shape = |value: Value| func.ty(value).as_int() == node.ty.as_int();
                match self.contents.iter().find(|(known, value)| known.address == address && has_same_shape(*value)) {
                    Some(&(_, value)) => return Some(value),
                    None => inst,
                }
            }
            (Op::Store(_), &[_, value]) => value,
            _ => return None,
        };
        if self.contents.len() == CAPACITY {
            self.contents.remove(0);
        }
        self.contents.push((places[0], content));
        None
    }
}
