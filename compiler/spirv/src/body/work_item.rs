//! The variables through which a work-item learns of its launch.

use spirv::BuiltIn;
use tandem_clc::emit::Lanes;
use tandem_ir::{Space, Type, Value};

use super::{Writer, plain};
use crate::Result;
use crate::types::Ty;

/// The function of OpenCL C that gives the same, and whether it takes a dimension.
fn function(built_in: BuiltIn) -> Option<(&'static str, bool)> {
    Some(match built_in {
        BuiltIn::GlobalInvocationId => ("get_global_id", true),
        BuiltIn::LocalInvocationId => ("get_local_id", true),
        BuiltIn::WorkgroupId => ("get_group_id", true),
        BuiltIn::GlobalSize => ("get_global_size", true),
        BuiltIn::WorkgroupSize => ("get_local_size", true),
        BuiltIn::EnqueuedWorkgroupSize => ("get_enqueued_local_size", true),
        BuiltIn::NumWorkgroups => ("get_num_groups", true),
        BuiltIn::GlobalOffset => ("get_global_offset", true),
        BuiltIn::WorkDim => ("get_work_dim", false),
        BuiltIn::GlobalLinearId => ("get_global_linear_id", false),
        BuiltIn::LocalInvocationIndex => ("get_local_linear_id", false),
        BuiltIn::SubgroupSize => ("get_sub_group_size", false),
        BuiltIn::SubgroupMaxSize => ("get_max_sub_group_size", false),
        BuiltIn::NumSubgroups => ("get_num_sub_groups", false),
        BuiltIn::NumEnqueuedSubgroups => ("get_enqueued_num_sub_groups", false),
        BuiltIn::SubgroupId => ("get_sub_group_id", false),
        BuiltIn::SubgroupLocalInvocationId => ("get_sub_group_local_id", false),
        BuiltIn::SubgroupEqMask => ("get_sub_group_eq_mask", false),
        BuiltIn::SubgroupGeMask => ("get_sub_group_ge_mask", false),
        BuiltIn::SubgroupGtMask => ("get_sub_group_gt_mask", false),
        BuiltIn::SubgroupLeMask => ("get_sub_group_le_mask", false),
        BuiltIn::SubgroupLtMask => ("get_sub_group_lt_mask", false),
        _ => return None,
    })
}

impl Writer<'_> {
    /// The address of a private copy, as modules read these variables through any kind of pointer.
    pub(super) fn built_in_variable(&mut self, built_in: BuiltIn, ty: &Ty) -> Result<Value> {
        let (name, has_dimensions) =
            function(built_in).ok_or_else(|| format!("the built-in {built_in:?} is not supported"))?;
        let mut lanes = Lanes::new();
        for dimension in 0..if has_dimensions { ty.lanes() } else { 1 } {
            let dimension = [plain(self.emit.code.constant(Type::I32, dimension))];
            lanes.extend(self.builtin(name, None, &dimension[..has_dimensions.into()])?);
        }
        let lane = ty.number(false)?.ir();
        let lanes: Lanes = lanes.into_iter().map(|value| self.emit.code.resize(lane, value, false)).collect();
        let copy = self.temporary(ty);
        // The pointer's type may name another space.
        self.store(Space::Generic.into(), ty, copy, &lanes)?;
        Ok(copy)
    }
}
